# The Slack app through which people decide. Put your deployment's address in place of skillyard.example.com.
display_information:
  name: Skillyard
  description: Approve or deny what your agents ask to do.
features:
  bot_user:
    display_name: skillyard
    always_online: false
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
    request_url: https://skillyard.example.com/slack/clicks
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
