# Settings for the whole project. Every key is optional.

# The address that send-email writes from. Before you deploy, change it to one that is verified in SES.
self_email: assistant@example.com

# A timestamp that comes without an offset is read in this zone.
timezone: UTC

# A call waits for a person unless this score reaches its skill's risk:
# none 0, low 60, medium 70, high 80, critical 90.
autonomy: 75

# What a permission allows in AWS. Only the skills that declare it get these statements.
permissions:
  email:send:
    # On AWS, narrow this to your identity: arn:aws:ses:REGION:ACCOUNT:identity/DOMAIN.
    # List its configuration set too, if it has one, and in SES's sandbox each recipient's identity.
    # The emulator behind `skillyard dev` sends only with "*".
    - actions: [ses:SendEmail]
      resources: ["*"]
