// Bench measures real agents, with their defaults, beside the floor of the same
// machine in the same run. Start times are those that the commands wrote down.
// The command is a small static C program, so it needs cc.
//
//	go run ./test/bench                     # the default set
//	go run ./test/bench -on zookeeper one shards-1000
//	go run ./test/bench -soak 20m soak
//
// It exits with 1 only if something could not be measured: a missed target is a mark in the table.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"ejd/internal/rig"
	"ejd/internal/zktest"
)

// The sets of benchmarks.
const (
	peers = "peers"
	scale = "scale"
	wide  = "wide"
)

// The registries.
const (
	onZooKeeper = "zookeeper"
	onEmbedded  = "embedded"
)

type benchmark struct {
	name, set string
	only      string // the one registry that it is about, if any
	run       func(*bench)
}

func benchmarks() []benchmark {
	return []benchmark{
		{"one", peers, "", (*bench).oneShard},
		{"shards-100", peers, "", func(b *bench) { b.burst(burst{jobs: 1, shards: 100, period: 2, target: 2}) }},
		{"shards-1000", peers, "", func(b *bench) { b.burst(burst{jobs: 1, shards: 1000, period: 3, target: 1.5}) }},
		{"jobs-1000", peers, "", func(b *bench) { b.burst(burst{jobs: 1000, shards: 1, period: 3, target: 1.5}) }},
		{"idle", peers, "", (*bench).idle},
		{"ready-1000", peers, "", func(b *bench) { b.manyJobs(1000, time.Second, 40) }},
		{"takeover", peers, onZooKeeper, (*bench).takeover},

		{"ready-10000", scale, "", func(b *bench) { b.manyJobs(10000, 5*time.Second, 150) }},
		{"shards-10000", scale, "", func(b *bench) { b.burst(burst{jobs: 1, shards: 10000, period: 20, target: 2}) }},
		{"agents-5", scale, onZooKeeper, func(b *bench) { b.manyAgents(5) }},
		{"agents-50", scale, onZooKeeper, func(b *bench) { b.manyAgents(50) }},
		{"running-1000", scale, onEmbedded, (*bench).manyRunning},
		{"soak", scale, onZooKeeper, (*bench).soak},
		{"limits", scale, onZooKeeper, (*bench).limits},

		{"cli-10", wide, "", func(b *bench) { b.interfaces(10, 20*time.Millisecond) }},
		{"cli-10000", wide, onZooKeeper, func(b *bench) { b.interfaces(10000, 500*time.Millisecond) }},
		{"history", wide, onEmbedded, (*bench).longHistory},
		{"trigger", wide, "", (*bench).trigger},
		{"steps", wide, "", (*bench).steps},
		{"import", wide, onEmbedded, (*bench).importCrontab},
		{"output", wide, onEmbedded, (*bench).gigabyte},
	}
}

type options struct {
	rounds     int
	soakLength time.Duration
}

func main() {
	var o options
	flag.IntVar(&o.rounds, "rounds", 5, "the slots, or faults, that a figure is the median of; six times as many where they are quick")
	flag.DurationVar(&o.soakLength, "soak", time.Minute, "the length of the soak")
	on := flag.String("on", "", "only on this `registry`: zookeeper or embedded")
	flag.Usage = usage
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err != nil || o.rounds < 1 || !slices.Contains([]string{"", onZooKeeper, onEmbedded}, *on) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		usage()
		os.Exit(2)
	}
	passed := rig.Run(func(t rig.T) {
		programs := compile(t)
		server := rig.ZooKeeper(t, zktest.Options{Benchmark: true})
		load, err := os.ReadFile("/proc/loadavg")
		rig.Check(t, err)
		fmt.Printf("%d cores, with a load of %s. Times and ratios mean something only on a quiet machine.\n", runtime.NumCPU(), strings.Fields(string(load))[0])
		fmt.Println("The command is a static C program. ZooKeeper is one server on loopback, with fsync.")
		for _, c := range chosen {
			for _, registry := range []string{onZooKeeper, onEmbedded} {
				if c.only != "" && c.only != registry || *on != "" && *on != registry {
					continue
				}
				b := &bench{options: o, programs: programs}
				if registry == onZooKeeper {
					b.server = server
				}
				heading(c.name + ", " + registry)
				if !rig.Part(t, func(t rig.T) { b.T = t; c.run(b) }) {
					t.Errorf("%s failed on %s", c.name, registry)
				}
			}
		}
	})
	if !passed {
		os.Exit(1)
	}
}

func choose(names []string) ([]benchmark, error) {
	if len(names) == 0 {
		names = []string{peers}
	}
	var chosen []benchmark
	for _, name := range names {
		found := slices.DeleteFunc(benchmarks(), func(b benchmark) bool { return name != "all" && name != b.name && name != b.set })
		if len(found) == 0 {
			return nil, fmt.Errorf("there is no benchmark %q", name)
		}
		chosen = append(chosen, found...)
	}
	return chosen, nil
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: bench [flags] [all | SET | NAME]...   (default: peers)")
	for _, set := range []string{peers, scale, wide} {
		var names []string
		for _, b := range benchmarks() {
			if b.set == set {
				names = append(names, b.name)
			}
		}
		fmt.Fprintf(os.Stderr, "  %s: %s\n", set, strings.Join(names, " "))
	}
	flag.PrintDefaults()
}
