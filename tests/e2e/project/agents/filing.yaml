name: filing
pinned_skills: [sales-report, count-lines, count-lines-held]
