package e2e_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ejd/internal/rig"
	"ejd/internal/zktest"
	"ejd/pkg/registry"
	"ejd/pkg/secret"
	"ejd/pkg/shard"
	"ejd/pkg/zkreg"
)

func TestAWipedZooKeeperIsRebuiltFromWhatAgentsRemember(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t)
	c := rig.New(t, rig.Options{ZooKeeper: []string{server.Addr}, SessionTimeout: shortSession})
	c.WriteJob("tick", ticking+"shards: 4\ncommand: [$PROBE]")
	c.WriteJob("off", ticking+"command: [$PROBE]")
	c.WriteJob("long", held)
	agents := c.StartAgents(3)
	a := agents[0]
	a.Run("drain", agents[2].Name, "--wait")
	begin(t, c, a, "long", 2)
	a.WaitOwners("off", 1)
	a.Run("disable", "off")
	waitSlots(t, c, "tick", 1)

	wiped := time.Now()
	rig.Check(t, server.Wipe())
	waitSlots(t, c, "tick", 2)
	status := a.WaitStatus("all agents", func(s rig.Status) bool { return s.Agent(agents[2].Name).Online })
	equal(t, "still drained", status.Agent(agents[2].Name).Drained, true)
	equal(t, "still disabled", status.Job("off").Disabled, true)
	equal(t, "starts of the disabled job", len(c.Attempts().Of("off").Since(wiped)), 0)

	c.Write("go", "")
	waitStory(t, a, "long", "1 trigger ok")
	c.Verify(ticks("tick"))
}

func TestDamagedNodesAreMended(t *testing.T) {
	t.Parallel()
	garble := func(path string) registry.Op {
		return registry.Op{Kind: registry.Set, Path: path, Data: []byte("{\x00"), Version: registry.AnyVersion}
	}
	remove := func(path string) registry.Op {
		return registry.Op{Kind: registry.Delete, Path: path, Version: registry.AnyVersion}
	}
	for name, damage := range map[string]struct {
		below []string
		op    func(string) registry.Op
	}{
		"a garbled record":                  {[]string{shard.RecordPath("tick", shard.IndexKey(1))}, garble},
		"a deleted job with its records":    {[]string{shard.JobPath("tick")}, remove},
		"garbled agents and manifests":      {[]string{shard.AgentsPath, shard.ManifestsPath, shard.AssignPath}, garble},
		"deleted sessions and the election": {[]string{shard.LivePath, shard.ElectionPath}, remove},
		"everything garbled":                {[]string{"/"}, garble},
		"everything deleted":                {[]string{"/"}, remove},
	} {
		t.Run(name, func(t *testing.T) {
			c := onZooKeeper(t, rig.Options{SessionTimeout: shortSession, Config: "reconcile_interval: 1s"})
			c.WriteJob("tick", ticking+"shards: 4\ncommand: [$PROBE, -for, 500ms]")
			a := c.StartAgents(2)[0]
			a.WaitOwners("tick", 2)
			waitSlots(t, c, "tick", 1)

			session := c.Session()
			rig.Wait(t, "the damage to be done", func() bool {
				var ops []registry.Op
				for _, root := range damage.below {
					for _, path := range slices.Backward(rig.Tree(t.Context(), session, root)) {
						ops = append(ops, damage.op(path))
					}
				}
				_, err := session.Commit(t.Context(), ops)
				return err == nil && len(ops) > 0
			})

			waitSlots(t, c, "tick", 2)
			a.WaitOwners("tick", 2)
			waitHealthy(t, a)
			c.Verify(ticks("tick"))
		})
	}
}

func TestJobsGoOnWhileTheDiskIsFull(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("tick", ticking+"command: [$PROBE, -say, hello]")
	a := c.StartAgents(1)[0]
	waitSlots(t, c, "tick", 1)

	// With this limit every write to a file fails, and no privilege is needed to set it.
	var usual unix.Rlimit
	rig.Check(t, unix.Prlimit(a.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	rig.Check(t, unix.Prlimit(a.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
	a.WaitStatus("a problem with the disk", func(s rig.Status) bool { return s.HasProblem("history") })
	waitSlots(t, c, "tick", 3)

	rig.Check(t, unix.Prlimit(a.PID(), unix.RLIMIT_FSIZE, &usual, nil))
	waitHealthy(t, a)
	verifyAllRan(t, c, "tick")
}

func TestAHostWithoutTheClustersSecretIsToldWhatToCopy(t *testing.T) {
	t.Parallel()
	for name, exists := range map[string]bool{"missing": false, "wrong": true} {
		t.Run(name, func(t *testing.T) {
			c := onZooKeeper(t, rig.Options{})
			c.WriteJob("tick", ticking+"shards: 2\ncommand: [$PROBE]")
			first := c.StartAgents(1)[0]
			second := c.Add(rig.AgentOptions{SecretFile: c.Path("another-secret")})
			if exists {
				rig.Check(t, secret.New().Write(second.SecretFile))
			}
			second.Start()
			second.WaitLog(second.SecretFile)
			contains(t, strings.ToLower(second.Log()), "copy")
			_, err := os.Stat(second.SecretFile)
			equal(t, "it has a secret file", err == nil, exists)
			equal(t, "it is online", first.Status().Agent(second.Name).Online, false)

			second.Vanish()
			rig.Check(t, os.WriteFile(second.SecretFile, []byte(read(t, first.SecretFile)), 0o600))
			second.Start()
			second.WaitOwners("tick", 2)
		})
	}
}

func TestZooKeeperHoldsNothingSecretAndIsClosedToStrangers(t *testing.T) {
	const mark = "hush"
	c := onZooKeeper(t, rig.Options{})
	c.Write("env", "FROM_FILE=hush-file\n")
	c.WriteJob("work", `
shards: [hush-one, hush-two]
parameter: hush-parameter
env: {KEY: hush-env}
env_file: $DIR/env
stdin: hush-stdin
before: echo hush-before
command: echo hush-output; exit 1 # hush-command
after: [/no/such/hush-program]
`)
	c.WriteJob("web", "http: {url: 'http://hush:hush@127.0.0.1:1/hush', headers: {Authorization: hush}, body: hush}\ndisabled: true")
	c.WriteJob("broken", "command: echo hush-broken\nenv: hush-value")
	a := c.StartAgents(2)[0]
	a.WaitOwners("work", 2)
	equal(t, "trigger's exit code", a.Try("trigger", "work", "--wait").Code, 1)
	a.WaitStatus("the broken file", func(s rig.Status) bool { return s.HasProblem("broken.yaml") })

	session := c.Session()
	stranger, err := zkreg.New(zkreg.Options{Servers: c.ZooKeeper, Namespace: c.Namespace}).Open(t.Context(), func(registry.Event) {})
	rig.Check(t, err)
	defer stranger.Close()
	key, paths := strings.TrimSpace(read(t, a.SecretFile)), rig.Tree(t.Context(), session, "/")
	equal(t, "the records were found", slices.Contains(paths, shard.RecordPath("work", shard.IndexKey(1))), true)
	for _, path := range paths {
		node, err := session.Get(t.Context(), path, false)
		if errors.Is(err, registry.ErrNoNode) {
			continue
		}
		rig.Check(t, err)
		if text := path + " " + string(node.Data); strings.Contains(text, mark) || strings.Contains(text, key) {
			t.Errorf("ZooKeeper holds %s", text)
		}
		if _, err := stranger.Get(t.Context(), path, false); err == nil {
			t.Errorf("a stranger can read %s", path)
		}
	}
	for _, agent := range c.Agents() {
		// A host's own log may say which program is missing.
		log := strings.ReplaceAll(agent.Log(), "hush-program", "")
		equal(t, "the log holds something secret", strings.Contains(log, mark) || strings.Contains(log, key), false)
	}
}

func TestAnAgentRunsOverMutualTLS(t *testing.T) {
	t.Parallel()
	server := zktest.StartWith(t, zktest.Options{MutualTLS: true})
	c := rig.New(t, rig.Options{ZooKeeper: []string{server.SecureAddr}})
	c.WriteJob("tick", ticking+"command: [$PROBE]")
	files := server.Certificates
	c.Add(rig.AgentOptions{Env: []string{
		"EJD_ZOOKEEPER_TLS_CA_FILE=" + files.CAFile, "EJD_ZOOKEEPER_TLS_CERT_FILE=" + files.CertFile, "EJD_ZOOKEEPER_TLS_KEY_FILE=" + files.KeyFile,
	}}).Start()
	waitSlots(t, c, "tick", 1)
}

func TestAStateFolderFromAClusterRefusesTheEmbeddedRegistry(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	a := c.StartAgents(1)[0]
	a.Stop()
	alone := regexp.MustCompile(`(?m)^zookeeper:.*$`).ReplaceAllString(read(t, a.ConfigFile), "")
	rig.Check(t, os.WriteFile(a.ConfigFile, []byte(alone), 0o644))
	refusal := a.Try("agent")
	equal(t, "the exit code", refusal.Code, 1)
	contains(t, refusal.Stderr, "cluster", a.StateDir)
}
