package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/journal"
	"ejd/internal/rig/promises"
	"ejd/internal/zktest"
)

const agentCount = 5

type options struct {
	duration, session time.Duration
	faults, overlap   int
	rest              time.Duration
	seed              uint64
	kinds             []kind
	// inTurn takes the kinds one after another, in place of drawing them by weight.
	inTurn                bool
	unprivileged, verbose bool
}

func defaults() options { return options{session: 2 * time.Second, overlap: 3, kinds: kinds()} }

// world is the cluster under attack.
type world struct {
	options
	t        rig.T
	out      io.Writer
	ensemble *zktest.Ensemble
	cluster  *rig.Cluster
	agents   []*rig.Agent
	// size is the shard count last written. Only the holder of the job files changes it.
	size int
}

// record is a fault that was caused.
type record struct {
	kind, agent  string
	began, ended time.Time
}

func run(t rig.T, o options, out io.Writer) {
	ensemble, err := zktest.LaunchEnsemble(3, zktest.Options{})
	rig.Check(t, err)
	t.Cleanup(ensemble.Close)
	c := rig.New(t, rig.Options{
		ZooKeeper: ensemble.Addrs(), Proxied: true, SessionTimeout: o.session, MaxPause: 3 * o.session,
		Config: "reconcile_interval: 1s", Unprivileged: o.unprivileged,
	})
	rules := promises.Jobs{}
	for _, j := range jobs(o.session) {
		c.WriteJob(j.name, j.yaml)
		rules[j.name] = j.rules
	}
	w := &world{options: o, t: t, out: out, ensemble: ensemble, cluster: c, agents: c.StartAgents(agentCount), size: firstSize}
	fmt.Fprintf(out, "seed %d: %d agents, 3 servers, %d jobs, sessions of %s, in %s\n", o.seed, agentCount, len(rules), o.session, c.Dir)
	w.awaitEveryShard(rules)

	began := time.Now()
	records := w.cause()
	took := time.Since(began)

	w.awaitEveryShard(rules)
	violations := c.Judge(rules, began.Add(took), rig.Patience/2)
	report(out, records, took, c.Attempts(), c.Entries(), violations)
	if len(violations) > 0 {
		t.Errorf("%d violations with seed %d", len(violations), o.seed)
	}
}

// cause begins faults, in the order that the seed gives, as fast as their targets come free.
func (w *world) cause() []*record {
	var (
		rng       = rand.New(rand.NewPCG(w.seed, 0))
		room      = make(chan struct{}, w.overlap)
		everyone  sync.RWMutex
		servers   sync.Mutex
		files     sync.Mutex
		hosts     [agentCount]sync.Mutex
		recent    []int
		records   []*record
		running   sync.WaitGroup
		beginning = time.Now()
	)
	for n := 0; (w.faults == 0 || n < w.faults) && (w.duration == 0 || time.Since(beginning) < w.duration) && !w.t.Failed(); n++ {
		k := w.kinds[n%len(w.kinds)]
		if !w.inTurn {
			k = draw(rng, w.kinds)
		}
		f := &fault{world: w, rng: rand.New(rand.NewPCG(w.seed, uint64(n+1))), record: &record{kind: k.name}}
		locks := []sync.Locker{everyone.RLocker()}
		switch k.target {
		case oneAgent:
			host := rng.IntN(agentCount)
			for slices.Contains(recent, host) {
				host = rng.IntN(agentCount)
			}
			recent = append(recent[max(0, len(recent)-2):], host)
			f.victim, f.agent = w.agents[host], w.agents[host].Name
			locks = append(locks, &hosts[host])
		case theServers:
			locks = append(locks, &servers)
		case theFiles:
			locks = append(locks, &files)
		case theCluster:
			locks = []sync.Locker{&everyone}
		}
		room <- struct{}{}
		for _, lock := range locks {
			lock.Lock()
		}
		// Faults should meet every part of a second, not only the one at which the last ended.
		time.Sleep(time.Duration(rng.Int64N(int64(200 * time.Millisecond))))
		records = append(records, f.record)
		running.Go(func() {
			defer func() {
				f.ended = time.Now()
				for _, lock := range locks {
					lock.Unlock()
				}
				time.Sleep(w.rest)
				<-room
			}()
			f.began = time.Now()
			if w.verbose {
				fmt.Fprintf(w.out, "%s %4d %s %s\n", f.began.Format("15:04:05.000"), n+1, k.name, f.agent)
			}
			k.cause(f)
			if f.victim != nil && !f.victim.Running() {
				w.t.Errorf("%s exited by itself, with %d", f.agent, f.victim.WaitExit())
			}
		})
	}
	running.Wait()
	return records
}

// awaitEveryShard requires that the cluster, left in peace, starts every shard of every job for a new slot.
func (w *world) awaitEveryShard(rules promises.Jobs) {
	since := time.Now()
	var idle []string
	if !rig.Within(rig.Patience, func() bool {
		fresh := w.cluster.Attempts().Where(func(a journal.Attempt) bool { return a.Slot.After(since) && a.Step == "" })
		idle = nil
		for name := range rules {
			list := fresh.Of(name)
			if name == resized(0).name || name == resizedInStep(0).name {
				list = list.Where(func(a journal.Attempt) bool { return a.Total == w.size })
			}
			if len(list) == 0 || len(journal.Group(list, func(a journal.Attempt) int { return a.Shard })) < list[0].Total {
				idle = append(idle, name)
			}
		}
		return len(idle) == 0
	}) {
		w.t.Errorf("it did not mend itself: after %s in peace, shards of %v have not started\n%s", rig.Patience, idle, w.agents[0].Try("status").Stdout)
	}
}
