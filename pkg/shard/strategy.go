package shard

import (
	"slices"
	"unicode/utf16"

	"ejd/pkg/job"
)

// nobody is the owner of a shard that has none.
const nobody = -1

// demand is one job's part in a plan. Agents are numbered in the order of their names.
type demand struct {
	name     string
	strategy job.Strategy
	eligible []int
	// owners is each shard's agent: as it is, and after place as it should be.
	owners []int
	// fixed keeps owners as they are.
	fixed bool
}

// place gives every shard that can have one an owner.
func place(demands []*demand, agents int) {
	b := balancer{load: make([]int, agents), have: make([]int, agents)}
	var balanced []*demand
	for _, d := range demands {
		switch {
		case d.fixed:
		case len(d.eligible) == 0:
			for i := range d.owners {
				d.owners[i] = nobody
			}
		case d.strategy == job.Average || d.strategy == job.Odevity || d.strategy == job.RoundRobin:
			average(d.owners, order(d))
		default:
			balanced = append(balanced, d)
			b.trim(d)
		}
		b.count(b.load, d, 1)
	}
	for _, d := range balanced {
		b.fill(d)
	}
	b.level(balanced)
}

// order turns or reverses the agents by the job's name, as ElasticJob does.
func order(d *demand) []int {
	var hash int32 // Java's String.hashCode
	for _, unit := range utf16.Encode([]rune(d.name)) {
		hash = 31*hash + int32(unit)
	}
	agents := slices.Clone(d.eligible)
	if d.strategy == job.Odevity && hash%2 == 0 {
		slices.Reverse(agents)
	}
	if d.strategy == job.RoundRobin {
		offset := max(int64(hash), -int64(hash)) % int64(len(agents))
		agents = slices.Concat(agents[offset:], agents[:offset])
	}
	return agents
}

// average gives each agent an equal row of shards, and what is left over to the first ones.
func average(owners, agents []int) {
	each := len(owners) / len(agents)
	for index := range owners {
		if rest := index - each*len(agents); rest >= 0 {
			owners[index] = agents[rest]
		} else {
			owners[index] = agents[index/each]
		}
	}
}

// balancer gives each eligible agent an equal share of a job, and the odd shards
// to those that have least in all. It moves a shard only when one of those needs it.
type balancer struct {
	load []int // of each agent, over all jobs
	have []int // of each agent, in the job at hand; zero between jobs
}

func (b *balancer) count(counts []int, d *demand, by int) {
	for _, owner := range d.owners {
		if owner != nobody {
			counts[owner] += by
		}
	}
}

// trim takes away the shards that their owners may not keep. Where more agents
// have an odd shard than may, those with least so far keep theirs.
func (b *balancer) trim(d *demand) {
	share, odd := len(d.owners)/len(d.eligible), len(d.owners)%len(d.eligible)
	var rich []int
	for index, owner := range d.owners {
		if _, eligible := slices.BinarySearch(d.eligible, owner); !eligible || b.have[owner] > share {
			d.owners[index] = nobody
		} else if b.have[owner]++; b.have[owner] > share {
			rich = append(rich, index)
		}
	}
	b.count(b.have, d, -1)
	if len(rich) > odd {
		slices.SortStableFunc(rich, func(i, j int) int { return b.load[d.owners[i]] - b.load[d.owners[j]] })
		for _, index := range rich[odd:] {
			d.owners[index] = nobody
		}
	}
}

// fill gives out the shards that have no owner, in turns, so that neighbouring
// indexes, which max_parallel releases together, land on different agents.
func (b *balancer) fill(d *demand) {
	if !slices.Contains(d.owners, nobody) {
		return
	}
	b.count(b.have, d, 1)
	share := len(d.owners) / len(d.eligible)
	var short []int
	if share > 0 {
		short = slices.DeleteFunc(slices.Clone(d.eligible), func(agent int) bool { return b.have[agent] >= share })
	}
	for index, owner := range d.owners {
		if owner != nobody {
			continue
		}
		if len(short) == 0 {
			owner = b.lightest(d, share)
		} else if owner, short = short[0], short[1:]; b.have[owner]+1 < share {
			short = append(short, owner)
		}
		d.owners[index] = owner
		b.have[owner]++
		b.load[owner]++
	}
	b.count(b.have, d, -1)
}

// lightest gives the least loaded agent that has no odd shard of the job, or nobody.
func (b *balancer) lightest(d *demand, share int) int {
	best := nobody
	for _, agent := range d.eligible {
		if b.have[agent] <= share && (best == nobody || b.load[agent] < b.load[best]) {
			best = agent
		}
	}
	return best
}

// level moves odd shards from heavy agents to light ones. Those above the mean
// give first, so that no agent gives a shard only to be handed another.
func (b *balancer) level(demands []*demand) {
	working := map[int]bool{}
	total := 0
	for i, d := range demands {
		if i == 0 || !slices.Equal(d.eligible, demands[i-1].eligible) {
			for _, agent := range d.eligible {
				working[agent] = true
			}
		}
	}
	for agent := range working {
		total += b.load[agent]
	}
	if len(working) == 0 {
		return
	}
	pass := func(floor, ceiling int) (moved bool) {
		least := total
		for agent := range working {
			least = min(least, b.load[agent])
		}
		for _, d := range demands {
			moved = b.shed(d, max(floor, least+1), ceiling) || moved
		}
		return moved
	}
	mean := total / len(working)
	pass(mean+1, mean)
	pass(mean, mean)
	for moved := true; moved; {
		moved = pass(0, total)
	}
}

// shed moves a job's odd shards off the agents whose load is above floor, to those
// whose load is below ceiling.
func (b *balancer) shed(d *demand, floor, ceiling int) (moved bool) {
	share := len(d.owners) / len(d.eligible)
	b.count(b.have, d, 1)
	for index, from := range d.owners {
		if b.have[from] <= share || b.load[from] <= floor {
			continue
		}
		if to := b.lightest(d, share); to != nobody && b.load[to] < ceiling && b.load[to]+1 < b.load[from] {
			d.owners[index], moved = to, true
			b.have[from]--
			b.load[from]--
			b.have[to]++
			b.load[to]++
		}
	}
	b.count(b.have, d, -1)
	return moved
}
