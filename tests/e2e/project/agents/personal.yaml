name: personal
description: Works in the accounts of the people it acts for.
pinned_skills: [whoami, "notes__*"]
