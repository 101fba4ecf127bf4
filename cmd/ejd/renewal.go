package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/daemon"
)

// renewal executes the agent anew in place, to take up a new binary or configuration.
type renewal struct {
	cmd     *cobra.Command
	config  *config.Config // in force
	log     *slog.Logger
	signals chan<- os.Signal
	agent   *daemon.Agent
	refusal atomic.Pointer[string]
}

func (r *renewal) problems() []string {
	if refusal := r.refusal.Load(); refusal != nil {
		return []string{*refusal}
	}
	return nil
}

func (r *renewal) refuse(err error) error {
	r.refusal.Store(new("a reload or upgrade was refused, so it runs as before: " + strings.TrimSpace(err.Error())))
	return err
}

// reconfigure renews the agent if the configuration has changed.
func (r *renewal) reconfigure() {
	r.refusal.Store(nil)
	fresh, err := r.load()
	if err != nil {
		r.log.Error("keeping the configuration as it was", "error", r.refuse(err))
	} else if !reflect.DeepEqual(fresh, r.config) {
		r.agent.Upgrade()
	}
}

// load reads the configuration, and refuses one that a new process could not carry on with.
func (r *renewal) load() (*config.Config, error) {
	fresh, err := config.Load(r.cmd.Flags())
	if err != nil {
		return nil, err
	}
	was := r.config
	// Running commands' claims are under this name, in this registry.
	if fresh.Name != was.Name || fresh.StateDir != was.StateDir || fresh.ZooKeeper.Namespace != was.ZooKeeper.Namespace ||
		(len(fresh.ZooKeeper.Servers) == 0) != (len(was.ZooKeeper.Servers) == 0) {
		return nil, errors.New("a new name, state_dir or namespace, or a move to or from ZooKeeper, needs a restart")
	}
	return fresh, errors.Join(r.tryAddress("http", was.HTTP, fresh.HTTP), r.tryAddress("peer", was.Peer, fresh.Peer))
}

func (r *renewal) tryAddress(section string, was, fresh config.Listener) error {
	if fresh == was || fresh.Listen == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(r.cmd.Context(), "tcp", fresh.Listen)
	if err != nil {
		return fmt.Errorf("%s.listen: %w; if it is the agent itself that has the port, restart it", section, err)
	}
	return listener.Close()
}

// exec returns only if it fails.
func (r *renewal) exec(env []string) error {
	path, err := r.successor()
	if err != nil {
		return r.refuse(err)
	}
	if r.agent.Leaving() {
		return errors.New("the agent is leaving")
	}
	// Ignored, a second SIGHUP cannot kill the new process before it listens.
	signal.Ignore(syscall.SIGHUP)
	defer signal.Notify(r.signals, syscall.SIGHUP)
	return r.refuse(syscall.Exec(path, os.Args, append(os.Environ(), env...)))
}

// successor finds the binary by the name that the agent was started with, which may
// be a link that now leads elsewhere. It has that binary check the configuration
// first, since there is no way back.
func (r *renewal) successor() (string, error) {
	if _, err := r.load(); err != nil {
		return "", err
	}
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(r.cmd.Context(), 5*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, path, append(slices.Clone(os.Args[1:]), "--check")...).CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return "", fmt.Errorf("%s: %w: %s", path, err, output)
	}
	return path, err
}
