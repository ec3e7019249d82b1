name: courier
description: Calls the API of the tests.
pinned_skills: ["depot__*"]
