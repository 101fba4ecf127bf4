// Command demo runs a cluster on loopback until Ctrl-C: ZooKeeper, and three
// agents of bin/ejd with the sample jobs. It runs from the root of the checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"ejd/internal/child"
	"ejd/internal/zktest"
)

const (
	binary  = "bin/ejd"
	samples = "configs/jobs.d"
	agents  = 3
	// stopPatience is longer than the drain_timeout below.
	stopPatience = 5 * time.Second
)

const configuration = `name: %s
jobs_dir: %q
state_dir: %q
secret_file: %q
drain_timeout: 2s
zookeeper: {servers: [%q]}
peer: {listen: "127.0.0.1:0"}
http: {listen: "127.0.0.1:0"}
`

const instructions = `
Three agents are running the jobs in %[1]s/jobs.d, which you may edit.
In another terminal:

  %[3]s status --config %[2]s --watch
  %[3]s dashboard --config %[2]s
  kill -9 %[4]d    # %[5]s dies, and the others take over its shards

Ctrl-C stops everything and deletes %[1]s.
`

type agent struct {
	name, config, log string
	*child.Process
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if _, err := os.Stat(binary); err != nil {
		return fmt.Errorf("%w: run `make demo` in the root of the checkout", err)
	}
	dir, err := os.MkdirTemp("", "ejd-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(filepath.Join(dir, "jobs.d"), os.DirFS(samples)); err != nil {
		return err
	}
	server, err := zktest.Launch(zktest.Options{})
	if err != nil {
		return err
	}
	defer server.Close()
	fmt.Println("ZooKeeper is at", server.Addr)

	var running []agent
	defer func() { stopAll(running) }()
	for i := range agents {
		a, err := start(dir, fmt.Sprintf("agent-%d", i+1), server.Addr)
		if err != nil {
			return err
		}
		running = append(running, a)
		if err := a.awaitReady(ctx, dir); err != nil || ctx.Err() != nil {
			return err
		}
		fmt.Printf("%s has the process id %d, and logs to %s\n", a.name, a.PID(), a.log)
	}
	last := running[agents-1]
	fmt.Printf(instructions, dir, running[0].config, binary, last.PID(), last.name)
	<-ctx.Done()
	fmt.Println("\nStopping.")
	return nil
}

func start(dir, name, server string) (agent, error) {
	a := agent{name: name, config: filepath.Join(dir, name+".yaml"), log: filepath.Join(dir, name+".log")}
	text := fmt.Sprintf(configuration, name, filepath.Join(dir, "jobs.d"), filepath.Join(dir, name), filepath.Join(dir, "secret"), server)
	err := os.WriteFile(a.config, []byte(text), 0o600)
	if err == nil {
		a.Process, err = child.Start(exec.Command(binary, "agent", "--config", a.config), a.log)
	}
	return a, err
}

// awaitReady waits for the agent's control socket, and for the secret, which the first agent makes and the others need.
func (a agent) awaitReady(ctx context.Context, dir string) error {
	for {
		_, socketErr := os.Stat(filepath.Join(dir, a.name, "ejd.sock"))
		_, secretErr := os.Stat(filepath.Join(dir, "secret"))
		if socketErr == nil && secretErr == nil {
			return nil
		}
		select {
		case <-a.Done():
			log, err := os.ReadFile(a.log)
			return errors.Join(fmt.Errorf("%s exited:\n%s", a.name, log), err)
		case <-ctx.Done():
			return nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func stopAll(running []agent) {
	for _, a := range running {
		a.Signal(syscall.SIGTERM)
	}
	patience, cancel := context.WithTimeout(context.Background(), stopPatience)
	defer cancel()
	for _, a := range running {
		select {
		case <-a.Done():
		case <-patience.Done():
			a.Kill()
		}
	}
}
