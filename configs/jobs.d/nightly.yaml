# `ejd next nightly` shows when this runs, and `ejd trigger nightly --wait` runs it now.
description: Report the free disk space on weekday nights
schedule: "30 2 * * mon-fri"
timezone: Asia/Shanghai

# A list is executed directly, with no shell.
command: [df, -h, /]
env: {LC_ALL: C}

# After a failure, try again in 10s, and then in 20s.
retries: 2
retry_delay: 10s

# A slot that passed while no agent was running is made up, unless it is older than this.
misfire_deadline: 6h
