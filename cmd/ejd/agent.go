package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/daemon"
)

func newAgentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run this host's agent in the foreground",
		Long: `Run this host's agent: read the job files, join the cluster, and run its share of the shards.
With no ZooKeeper servers it runs them all, on the embedded registry.

SIGHUP reads the job files and the configuration again. SIGTERM hands the shards to other
agents and lets running commands finish; a second SIGTERM stops them. SIGUSR2 executes
the binary anew in place, as after an upgrade, while commands carry on.`,
		Example: `  ejd agent --jobs-dir ./jobs
  ejd agent --zk zk1:2181,zk2:2181,zk3:2181`,
		Args: cobra.NoArgs,
		RunE: runAgent,
	}
	config.AddAgentFlags(cmd.Flags())
	cmd.Flags().Bool("check", false, "check the configuration, and exit")
	return cmd
}

func runAgent(cmd *cobra.Command, _ []string) error {
	// Caught from the first moment, since SIGHUP and SIGUSR2 would otherwise kill.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR2)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed log ends no job
	defer signal.Stop(signals)

	cfg, err := config.Load(cmd.Flags())
	if check, _ := cmd.Flags().GetBool("check"); check || err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log := cfg.Logger(cmd.ErrOrStderr())
	options := daemon.Options{
		Config: cfg, Logger: log, Release: version(), Now: now,
		Warden: []string{self, "warden"}, Cleanup: cleanupArgv(self, cmd),
		Alive: func() { notifySystemd(log, systemd.SdNotifyWatchdog) },
	}
	r := &renewal{cmd: cmd, config: cfg, log: log, signals: signals}
	options.Reexec = r.exec
	s, err := newServices(cmd.Context(), options)
	if err != nil {
		return err
	}
	r.agent = s.agent
	s.agent.AddProblems(r.problems)
	log.Info("agent started", "name", cfg.Name, "release", version(), "state_dir", cfg.StateDir, "zookeeper", cfg.ZooKeeper.Servers)
	return s.run(cmd.Context(), func(ctx context.Context) {
		notifySystemd(log, systemd.SdNotifyReady)
		obey(ctx, signals, s.agent, log, r.reconfigure)
	})
}

// obey acts on signals until ctx ends.
func obey(ctx context.Context, signals <-chan os.Signal, agent *daemon.Agent, log *slog.Logger, reconfigure func()) {
	var drained <-chan time.Time
	leaving := false
	for {
		var received os.Signal
		select {
		case <-ctx.Done():
			return
		case <-drained:
			log.Warn("drain_timeout has passed; stopping the commands")
			agent.StopCommands()
			continue
		case received = <-signals:
		}
		switch {
		case received == syscall.SIGHUP:
			log.Info("reading the configuration and the job files again")
			reconfigure()
			agent.Reread()
		case received == syscall.SIGUSR2:
			agent.Upgrade()
		case leaving:
			log.Info("stopping the commands")
			agent.StopCommands()
		default:
			log.Info("leaving once running commands have finished; signal again to stop them", "running", agent.Health().Running)
			notifySystemd(log, systemd.SdNotifyStopping)
			leaving = true
			agent.Leave()
			if timeout := agent.Config().DrainTimeout; timeout > 0 {
				drained = time.After(timeout)
			}
		}
	}
}

func notifySystemd(log *slog.Logger, state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		log.Debug("cannot notify systemd", "error", err)
	}
}
