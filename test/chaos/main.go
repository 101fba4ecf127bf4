// Chaos breaks a real cluster in seeded, overlapping ways, and then checks the
// promises against what the commands themselves wrote down.
//
//	go run ./test/chaos -faults 500
//	go run ./test/chaos -only kill,freeze,partition,vanish -overlap 1 -rest 1s   # undisturbed takeover times
//
// A seed fixes the faults and their order, though not how they meet the cluster.
// EJD_BINARY names another build to try, and EJD_KEEP=1 keeps the logs and the journal.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"ejd/internal/rig"
)

func main() {
	o := defaults()
	flag.DurationVar(&o.duration, "duration", 0, "stop causing faults after this long (default 1m, unless -faults is given)")
	flag.IntVar(&o.faults, "faults", 0, "stop after this many faults")
	flag.Uint64Var(&o.seed, "seed", uint64(time.Now().Unix()), "the seed of the faults")
	flag.IntVar(&o.overlap, "overlap", o.overlap, "the most faults at once, from 1 to 4")
	flag.DurationVar(&o.rest, "rest", 0, "the time from the end of a fault to the one that takes its place")
	flag.DurationVar(&o.session, "session", o.session, "the session timeout")
	flag.BoolVar(&o.unprivileged, "unprivileged", false, "run the agents as an ordinary user, with no cgroups")
	flag.BoolVar(&o.verbose, "v", false, "print each fault as it begins")
	flag.Func("only", "cause only these `kinds` of fault, of "+strings.Join(kindNames(), ","), func(list string) (err error) {
		o.kinds, err = kindsNamed(strings.Split(list, ","))
		return err
	})
	flag.Parse()
	if flag.NArg() > 0 || o.overlap < 1 || o.overlap >= agentCount {
		flag.Usage()
		os.Exit(2)
	}
	if o.duration == 0 && o.faults == 0 {
		o.duration = time.Minute
	}
	if !rig.Run(func(t rig.T) { run(t, o, os.Stdout) }) {
		fmt.Printf("FAILED with -seed %d\n", o.seed)
		os.Exit(1)
	}
}
