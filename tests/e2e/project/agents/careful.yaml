name: careful
pinned_skills: [web-fetch, send-email, refund-order]
autonomy: 85
