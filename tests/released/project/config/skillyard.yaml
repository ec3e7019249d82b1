# Every key of c70eafe. With the files beside it, this stands for users' projects: add to it, and change nothing.
name: acme
self_email: yard@example.com
timezone: Europe/Paris
autonomy: 60
retention_days: 400
architecture: arm64
python: "3.13"
approvals: {expires_after_seconds: 7200, second_person: true}
notifications:
  chat: {type: slack, secret: chat_hook, default: true, show_input: false}
  mail: {type: email, to: [ops@example.com]}
  hook: {type: webhook, url: "https://example.com/hook", secret: hook_key}
  bus: {type: eventbridge, bus: audit}
  usual-bus: {type: eventbridge}
oidc:
  issuer: cognito
  roles: {admin: [it], approver: [leads], ceo: [board]}
  mcp_redirect_urls: ["http://localhost:8765/callback"]
custom_skills:
  mount: taught
  max_skills: 50
  max_versions: 20
  max_always_on: 5
  max_always_on_characters: 9000
  max_name_length: 30
  max_description_length: 500
  max_instructions_length: 9000
  max_card_characters: 9000
  policies: {secrets: [policy_token], permissions: ["reports:read"]}
skills:
  every-key:
    approval: always
    approvers: [approver]
    notify: [chat]
    memory_mb: 512
    vpc: {subnets: [subnet-0123abcd], security_groups: [sg-0123abcd]}
permissions:
  reports:read:
    - actions: [s3:GetObject]
      resources: ["arn:aws:s3:::reports/*"]
      conditions: {Bool: {aws:SecureTransport: "true"}}
      effect: Allow
    - Sid: AsIamSpellsIt
      Action: [s3:ListBucket]
      Resource: ["arn:aws:s3:::reports"]
      Condition: {Bool: {aws:SecureTransport: "true"}}
      Effect: Allow
operations:
  log_retention_days: 90
  dashboard: true
  alarms: [oncall@example.com, "arn:aws:sns:eu-west-1:111122223333:pager"]
  throttle: {requests_per_second: 50, burst: 100}
  domain: {name: skills.example.com, hosted_zone: Z123}
stages:
  prod: {account: "111122223333", region: eu-west-1}
  own-issuer:
    architecture: x86_64
    oidc:
      issuer: https://login.example.com
      client_id: pages
      secret: sso_secret
      scopes: [email]
      groups_claim: teams
      audience: skills
      mcp_scopes: [use]
      mcp_redirect_urls: null
    operations:
      domain: {hosted_zone: null, certificate: "arn:aws:acm:eu-west-1:111122223333:certificate/0123abcd"}
  local: {oidc: {issuer: "https://login.example.com", client_id: pages, mcp_redirect_urls: null}}
