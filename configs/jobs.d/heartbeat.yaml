# The smallest job: a schedule and a command. Its name is the file's name.
schedule: "@every 2s"
command: echo "hello from $EJD_AGENT, for the slot $EJD_SCHEDULED_AT"
