package config

import "github.com/spf13/pflag"

// agentMark annotates a flag of the agent's, by which Load tells it from its clients.
const agentMark = "ejd-agent"

// AddFlags defines the flags that every subcommand takes.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "read the configuration from `FILE` (default /etc/ejd/ejd.yaml, or the user's own)")
	flags.String("state-dir", "", "the agent's state folder `DIR`, which holds its control socket")
	flags.String("jobs-dir", "", "the folder `DIR` of job files")
	flags.StringSlice("zk", nil, "ZooKeeper `SERVERS`, as host:port,host:port (default: the embedded registry)")
	flags.String("namespace", "", "the cluster's `NAME` in ZooKeeper (default ejd)")
	flags.String("secret-file", "", "the `FILE` that holds the cluster's secret")
}

// AddAgentFlags defines the further flags of `ejd agent`.
func AddAgentFlags(flags *pflag.FlagSet) {
	flags.String("name", "", "this agent's `NAME`, unique in the cluster (default: the host's name)")
	flags.Lookup("name").Annotations = map[string][]string{agentMark: nil}
	flags.StringSlice("labels", nil, "`LABELS` for jobs to choose hosts by, as zone=a,disk=ssd")
	flags.String("timezone", "", "the `ZONE` of jobs that name none (default UTC)")
	flags.String("default-user", "", "the `USER` of jobs that name none (default: the agent's own)")
	flags.String("max-running", "", "run at most `N` commands at once (default 1024)")
	flags.String("drain-timeout", "", "on SIGTERM, stop what still runs after this `DURATION` (default: let it finish)")
	flags.String("reconcile-interval", "", "check the registry once in this `DURATION` (default 10s)")
	flags.String("max-clock-skew", "", "take no work with a clock this `DURATION` from ZooKeeper's (default 5s)")
	flags.String("session-timeout", "", "the `DURATION` after which ZooKeeper gives up on a silent agent (default 10s)")
	flags.String("log-level", "", "the lowest `LEVEL` to log: debug, info, warn or error (default info)")
	flags.String("log-format", "", "the log's `FORMAT`: text or json (default text)")
	flags.Bool("log-job-output", false, "copy what commands print into the log")
	flags.String("peer-listen", "", "serve other agents on `HOST:PORT` (default: the address that reaches ZooKeeper)")
	flags.String("http-listen", "", "serve the dashboard, the API and metrics on `HOST:PORT` (default: off)")
}

func isAgent(flags *pflag.FlagSet) bool {
	name := flags.Lookup("name")
	if name == nil {
		return false
	}
	_, marked := name.Annotations[agentMark]
	return marked
}

// givenFlag returns the flag if it was set and is one of those above. Another
// subcommand's flag of the same name, such as `next --timezone`, is no setting.
func givenFlag(flags *pflag.FlagSet, name string) *pflag.Flag {
	if !flags.Changed(name) {
		return nil
	}
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(shared)
	if !isAgent(flags) && shared.Lookup(name) == nil {
		return nil
	}
	return flags.Lookup(name)
}
