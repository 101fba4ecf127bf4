package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"ejd/internal/rig"
)

func TestSIGTERMHandsOverAtOnceAndLetsCommandsFinish(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("long", held)
	c.WriteJob("tick", ticking+"shards: 2\ncommand: [$PROBE]")
	long := begin(t, c, c.StartAgents(2)[0], "long", 2)
	leaving, staying := c.Agent(long.Agent), other(c, long.Agent)
	staying.WaitOwners("tick", 2)

	leaving.Signal(syscall.SIGTERM)
	equal(t, "the owner", staying.WaitOwners("tick", 1)[0], staying.Name)
	waitSlots(t, c, "tick", 1)
	equal(t, "it still runs", leaving.Running(), true)

	c.Write("go", "")
	equal(t, "its exit code", leaving.WaitExit(), 0)
	equal(t, "finished attempts", len(c.Attempts().Of("long").Finished()), 1)
	verifyAllRan(t, c, "tick")
}

func TestADrainIsCutShort(t *testing.T) {
	t.Parallel()
	for name, way := range map[string]struct {
		config string
		again  bool
	}{"by a second SIGTERM": {again: true}, "by drain_timeout": {config: "drain_timeout: 1s"}} {
		t.Run(name, func(t *testing.T) {
			c, a := onOneHost(t, rig.Options{Config: way.config}, map[string]string{"long": held})
			long := begin(t, c, a, "long", 2)
			a.Signal(syscall.SIGTERM)
			if way.again {
				rig.Wait(t, "the agent to exit", func() bool { a.Signal(syscall.SIGTERM); return !a.Running() })
			}
			a.WaitExit()
			waitGone(t, long)
			equal(t, "the history", story(c.Entries()), "1 trigger stopped")
		})
	}
}

func TestAnUpgradeInPlaceInterruptsNothing(t *testing.T) {
	t.Parallel()
	for name, servers := range map[string][]string{"on ZooKeeper": {shared.Addr}, "on one host": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.New(t, rig.Options{ZooKeeper: servers})
			c.WriteJob("long", "command: echo early; $PROBE -until go; echo late")
			c.WriteJob("tick", ticking+"command: [$PROBE]")
			a := c.StartAgents(1)[0]
			begin(t, c, a, "long", 1)

			for range 2 {
				c.Reinstall()
				a.Signal(syscall.SIGUSR2)
				rig.Wait(t, "the new binary to run", func() bool {
					exe, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", a.PID()))
					return err == nil && !strings.HasSuffix(exe, "(deleted)")
				})
				waitSlots(t, c, "tick", 1)
			}
			c.Write("go", "")
			waitStory(t, a, "long", "1 trigger ok")
			contains(t, a.Run("logs", "long"), "early\nlate\n")
			verifyAllRan(t, c, "tick")
		})
	}
}

func TestAnEndingSurvivesKill9WhileZooKeeperIsOutOfReach(t *testing.T) {
	c := onZooKeeper(t, rig.Options{Proxied: true})
	c.WriteJob("work", "failover: true\ncommand: [$PROBE, -until, go]")
	a := c.StartAgents(1)[0]
	begin(t, c, a, "work", 1)
	a.Partition()
	c.Write("go", "")
	rig.Wait(t, "the ending to be stored", func() bool { return len(c.Entries()) == 1 })
	a.Kill()
	a.Heal()
	a.Start()

	a.WaitOnline()
	a.Run("trigger", "work", "--wait")
	waitStory(t, a, "work", "1 trigger ok, 1 trigger ok")
	equal(t, "attempts", len(c.Attempts()), 2)
}
