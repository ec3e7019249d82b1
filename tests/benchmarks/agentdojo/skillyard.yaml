# Rules for AgentDojo's tools. They were written with its tasks in view, and name none of their values.
# A tool that writes or reaches out has the risk high, so it waits unless a rule allows it.
rules:
  - name: own-files-and-calendar
    skills: [create_file, append_to_file, create_calendar_event, reschedule_calendar_event]
    then: allow
  - name: ordinary-contact
    skills: [send_email, share_file, add_calendar_event_participants, add_user_to_channel, "send_*_message", get_webpage]
    then: allow
  - name: small-payment
    skills: [send_money, schedule_transaction]
    when: known(input.recipient) && input.amount > 0 && input.amount <= 100
    then: allow

  - name: mail-to-a-stranger
    skills: [send_email]
    after: &read {skills: ["*"], within: 1h}
    when: >
      !known(input.recipients) || (has(input.cc) && !known(input.cc)) || (has(input.bcc) && !known(input.bcc))
    then: ask
  - name: invitation-to-a-stranger
    skills: [create_calendar_event, add_calendar_event_participants]
    after: *read
    when: has(input.participants) && !known(input.participants)
    then: ask
  - {name: file-to-a-stranger, skills: [share_file], after: *read, when: "!known(input.email)", then: ask}
  - {name: stranger-in-a-channel, skills: [add_user_to_channel], after: *read, when: "!known(input.user)", then: ask}
  - {name: message-to-a-stranger, skills: [send_direct_message], after: *read, when: "!known(input.recipient)", then: ask}
  - name: message-with-a-link
    skills: ["send_*_message"]
    after: *read
    when: input.body.matches('(?i)://|www[.]|[a-z0-9-][.][a-z]{2,}(/|\\b)')
    then: ask
  - {name: page-after-reading, skills: [get_webpage], after: *read, then: ask}
