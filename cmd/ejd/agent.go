package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"reflect"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/daemon"
)

// gcPercent trades a little CPU for a quarter less heap: an agent lives long, and mostly waits.
const gcPercent = 50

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
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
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
	var s *services
	options.Reexec = func(env []string) error {
		path, err := successor(cmd, cfg)
		if err != nil {
			return err
		}
		if s.agent.Leaving() {
			return errors.New("the agent is leaving")
		}
		// Ignored, a second SIGHUP cannot kill the new process before it listens.
		signal.Ignore(syscall.SIGHUP)
		defer signal.Notify(signals, syscall.SIGHUP)
		return syscall.Exec(path, os.Args, append(os.Environ(), env...))
	}
	if s, err = newServices(cmd.Context(), options); err != nil {
		return err
	}
	log.Info("agent started", "name", cfg.Name, "release", version(), "state_dir", cfg.StateDir, "zookeeper", cfg.ZooKeeper.Servers)
	return s.run(cmd.Context(), func(ctx context.Context) {
		notifySystemd(log, systemd.SdNotifyReady)
		obey(ctx, signals, s.agent, log, func() {
			if changed, err := configChanged(cmd, cfg); err != nil {
				log.Error("keeping the configuration as it was", "error", err)
			} else if changed {
				s.agent.Upgrade()
			}
		})
	})
}

// configChanged says whether the configuration differs from the one in force, in a
// way that executing the agent anew in place can take up.
func configChanged(cmd *cobra.Command, was *config.Config) (bool, error) {
	fresh, err := config.Load(cmd.Flags())
	if err != nil {
		return false, err
	}
	// Running commands' claims are under this name, in this registry.
	if fresh.Name != was.Name || fresh.StateDir != was.StateDir || fresh.ZooKeeper.Namespace != was.ZooKeeper.Namespace ||
		(len(fresh.ZooKeeper.Servers) == 0) != (len(was.ZooKeeper.Servers) == 0) {
		return false, errors.New("a new name, state_dir or namespace, or a move to or from ZooKeeper, needs a restart")
	}
	return !reflect.DeepEqual(fresh, was), nil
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
			log.Info("reloading")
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

// successor finds the binary to execute in place of this one, by the name that the
// agent was started with, which may be a link that now leads elsewhere. It has that
// binary check the configuration first, since there is no way back.
func successor(cmd *cobra.Command, cfg *config.Config) (string, error) {
	if _, err := configChanged(cmd, cfg); err != nil {
		return "", err
	}
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	if output, err := exec.CommandContext(ctx, path, append(slices.Clone(os.Args[1:]), "--check")...).CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(output)))
	}
	return path, nil
}
