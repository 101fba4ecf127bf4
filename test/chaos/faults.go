package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"ejd/internal/rig"
	"ejd/internal/zktest"
)

// target is what a fault has to itself while it lasts. An agent has one fault at
// a time, since a host whose agent and warden fail together is beyond the promises.
type target int

const (
	oneAgent target = iota
	theServers
	theFiles
	theCluster
)

type kind struct {
	name   string
	target target
	weight int
	cause  func(*fault) // undoes the fault too
}

func kinds() []kind {
	return []kind{
		{"kill", oneAgent, 24, (*fault).kill},
		{"partition", oneAgent, 14, (*fault).partition},
		{"freeze", oneAgent, 12, (*fault).freeze},
		{"resize", theFiles, 10, (*fault).resize},
		{"kill-warden", oneAgent, 12, (*fault).killWarden},
		{"vanish", oneAgent, 8, (*fault).vanish},
		{"drop-replies", oneAgent, 14, (*fault).dropReplies},
		{"reschedule", theFiles, 6, (*fault).reschedule},
		{"cut", oneAgent, 10, (*fault).cut},
		{"slow", oneAgent, 8, (*fault).slow},
		{"upgrade", oneAgent, 12, (*fault).upgrade},
		{"clock", oneAgent, 10, (*fault).stepClock},
		{"restart", oneAgent, 3, (*fault).restart},
		{"drain", oneAgent, 8, (*fault).drain},
		{"assign-twice", oneAgent, 10, (*fault).assignTwice},
		{"zk-leader", theServers, 3, (*fault).killZooKeeperLeader},
		{"zk-isolate", theServers, 2, (*fault).isolateServer},
		{"zk-quorum", theServers, 2, (*fault).loseQuorum},
		{"damage", theCluster, 2, (*fault).damage},
	}
}

func kindNames() []string {
	var names []string
	for _, k := range kinds() {
		names = append(names, k.name)
	}
	return names
}

func kindsNamed(names []string) ([]kind, error) {
	var chosen []kind
	for _, name := range names {
		i := slices.Index(kindNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("there is no fault %q", name)
		}
		chosen = append(chosen, kinds()[i])
	}
	return chosen, nil
}

func draw(rng *rand.Rand, from []kind) kind {
	var tickets []kind
	for _, k := range from {
		tickets = append(tickets, slices.Repeat([]kind{k}, k.weight)...)
	}
	return pick(rng, tickets)
}

func pick[V any](rng *rand.Rand, from []V) V { return from[rng.IntN(len(from))] }

// fault is one fault while it lasts.
type fault struct {
	*world
	*record
	rng    *rand.Rand
	victim *rig.Agent
}

// last lets the fault last for between least and most session timeouts.
func (f *fault) last(least, most float64) {
	time.Sleep(time.Duration((least + (most-least)*f.rng.Float64()) * float64(f.session)))
}

// revive starts the victim again. It waits only until signals are safe to send,
// so that the next fault may well find it still joining.
func (f *fault) revive() {
	f.victim.Start()
	f.awaitWarden(0)
}

func (f *fault) awaitWarden(old int) {
	rig.Wait(f.t, f.agent+"'s new warden", func() bool {
		pid := f.victim.WardenPID()
		return pid != 0 && pid != old || !f.victim.Running()
	})
}

func (f *fault) kill() {
	f.victim.Kill()
	// Back at once, it races its old warden. Away for long, it cannot make up for one that did not kill.
	if f.rng.IntN(2) == 0 {
		f.last(0, 0.2)
	} else {
		f.last(0.5, 2)
	}
	f.revive()
}

func (f *fault) killWarden() {
	f.awaitWarden(0)
	old := f.victim.WardenPID()
	rig.Send(old, syscall.SIGKILL)
	f.awaitWarden(old)
	f.last(0.1, 0.3)
}

func (f *fault) freeze() {
	f.victim.Signal(syscall.SIGSTOP)
	f.last(0.5, 2.5)
	f.victim.Signal(syscall.SIGCONT)
}

func (f *fault) vanish() {
	f.victim.Partition()
	f.victim.Vanish()
	f.last(0.8, 1.8)
	f.victim.Heal()
	f.revive()
}

func (f *fault) network(disturb func(*zktest.Proxy), least, most float64) {
	f.victim.Network(disturb)
	f.last(least, most)
	f.victim.Heal()
}

func (f *fault) partition()   { f.network((*zktest.Proxy).Stall, 0.5, 2.5) }
func (f *fault) cut()         { f.network((*zktest.Proxy).Cut, 0, 1.3) }
func (f *fault) dropReplies() { f.network((*zktest.Proxy).DropReplies, 0.2, 1) }

func (f *fault) slow() {
	delay := time.Duration(f.rng.Int64N(int64(f.session / 6)))
	f.network(func(p *zktest.Proxy) { p.Delay(delay) }, 0.5, 1)
}

// restart is one host's turn in a rolling restart.
func (f *fault) restart() {
	f.awaitAnswer()
	f.victim.Stop()
	f.revive()
}

func (f *fault) upgrade() {
	f.awaitAnswer()
	f.victim.Signal(syscall.SIGUSR2)
	f.last(0.3, 0.5)
	f.awaitAnswer()
}

// awaitAnswer waits until the victim's process is far enough along to serve its socket.
func (f *fault) awaitAnswer() {
	rig.Wait(f.t, f.agent+" to answer", func() bool { return f.victim.Answers() || !f.victim.Running() })
}

func (f *fault) stepClock() {
	f.victim.SetClock(pick(f.rng, []time.Duration{-2 * time.Hour, -time.Minute, -3 * time.Second, 3 * time.Second, time.Minute, 2 * time.Hour}))
	f.last(0.3, 1.2)
	f.victim.SetClock(0)
}

func (f *fault) drain() {
	// Other faults may keep an order from arriving, or its answer.
	order := func(verb string) {
		rig.Wait(f.t, verb+" "+f.agent, func() bool { return f.victim.Try(verb, f.agent).Code == 0 })
	}
	order("drain")
	f.last(0.2, 0.8)
	order("undrain")
}

func (f *fault) resize() {
	f.size = 1 + (f.size+f.rng.IntN(5))%6
	f.edit(resized(f.size), resizedInStep(f.size))
}

func (f *fault) reschedule() { f.edit(rescheduled(1), rescheduled(2), rescheduled(1+f.rng.IntN(2))) }

func (f *fault) edit(versions ...job) {
	for _, j := range versions {
		f.cluster.WriteJob(j.name, j.yaml)
		f.last(0.1, 0.3)
	}
}

func (f *fault) leadingServer() *zktest.Server {
	leader, err := f.ensemble.Leader()
	rig.Check(f.t, err)
	return leader
}

func (f *fault) killZooKeeperLeader() {
	leader := f.leadingServer()
	leader.Kill()
	f.last(0.2, 0.8)
	rig.Check(f.t, leader.Restart())
}

func (f *fault) isolateServer() {
	f.ensemble.Isolate(pick(f.rng, f.ensemble.Servers))
	f.last(1, 3)
	f.ensemble.Heal()
	f.awaitServers()
}

func (f *fault) loseQuorum() {
	down := f.rng.Perm(len(f.ensemble.Servers))[:2]
	for _, i := range down {
		f.ensemble.Servers[i].Kill()
	}
	f.last(0.5, 2)
	for _, i := range down {
		rig.Check(f.t, f.ensemble.Servers[i].Boot())
	}
	f.awaitServers()
}

func (f *fault) awaitServers() {
	for _, server := range f.ensemble.Servers {
		rig.Check(f.t, server.WaitServing())
	}
}
