# Paste this at https://api.slack.com/apps, under Create New App, From a manifest. See docs/slack.md.
display_information:
  name: Holdpoint
  description: Asks people before an AI agent takes a consequential action
features:
  bot_user:
    display_name: Holdpoint
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
oauth_config:
  scopes:
    bot:
      - chat:write
      - channels:read
      - groups:read
      - channels:history
      - groups:history
      - im:history
      - im:write
      - users:read
      - users:read.email
settings:
  interactivity:
    is_enabled: true
    # For HTTP, give request_url and set socket_mode_enabled to false.
    # request_url: https://holdpoint.example.com/slack/events
  socket_mode_enabled: true
  token_rotation_enabled: false
  org_deploy_enabled: false
