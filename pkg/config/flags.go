package config

import "github.com/spf13/pflag"

// AddFlags defines the flags that every subcommand takes.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "read the configuration from `FILE` (default /etc/ejd/ejd.yaml, where it exists)")
	flags.String("state-dir", "", "the agent's state folder `DIR`, which holds its control socket")
	flags.String("jobs-dir", "", "the folder `DIR` of job files")
	flags.StringSlice("zk", nil, "ZooKeeper `SERVERS`, as host:port,host:port (default: the embedded registry)")
	flags.String("namespace", "", "the cluster's `NAME` in ZooKeeper (default ejd)")
	flags.String("secret-file", "", "the `FILE` that holds the cluster's secret")
}
