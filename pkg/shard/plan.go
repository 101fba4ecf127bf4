package shard

import (
	"slices"

	"ejd/pkg/job"
)

// plan works out every agent's assignment.
type plan struct {
	survey  *survey
	leader  string
	numbers map[string]int // of the agents
	demands []*demand
	nodes   []*Job // one for each demand
	byName  map[string]*demand
	// everyone keeps the agents of a page that can work, since most jobs on it ask no more.
	everyone map[*offeredPage][]int
}

func newPlan(s *survey, leader string) *plan {
	p := &plan{survey: s, leader: leader, numbers: map[string]int{}, byName: map[string]*demand{}, everyone: map[*offeredPage][]int{}}
	for number, member := range s.members {
		p.numbers[member.Name] = number
	}
	return p
}

func (p *plan) add(name string, node *Job) {
	d := &demand{name: name, strategy: node.Spec.Strategy, eligible: p.eligible(name, node, node.Spec.Shape)}
	if node.Spec.Shape.EveryHost {
		d.owners, d.fixed = d.eligible, true
	} else {
		d.owners = slices.Repeat([]int{nobody}, node.Spec.Shape.Shards)
		p.byName[name] = d
	}
	p.demands, p.nodes = append(p.demands, d), append(p.nodes, node)
}

// eligible lists the agents that offer a job in the given shape, and may run it.
// The list may be shared.
func (p *plan) eligible(name string, node *Job, shape job.Shape) (eligible []int) {
	for _, page := range p.survey.holders[name] {
		if page.offers[name].obstacle(shape) != NoObstacle {
			continue
		}
		able, listed := p.everyone[page]
		if !listed {
			for _, member := range page.by {
				if member.able() {
					able = append(able, p.numbers[member.Name])
				}
			}
			p.everyone[page] = able
		}
		if node.choosy() {
			able = slices.DeleteFunc(slices.Clone(able), func(number int) bool {
				member := p.survey.members[number]
				return !node.Allows(member.Name, member.Live.Labels)
			})
		}
		if eligible == nil {
			eligible = able
		} else {
			eligible = slices.Concat(eligible, able)
			slices.Sort(eligible)
			eligible = slices.Compact(eligible)
		}
	}
	return eligible
}

// startFrom takes the present owners, but for the jobs that are to be assigned
// afresh. Of two owners the first counts.
func (p *plan) startFrom(assignments []assigned, afresh func(job string) bool) {
	for _, a := range assignments {
		number, known := p.numbers[a.agent]
		if !known || a.page == nil {
			continue
		}
		for name, shards := range a.page.Jobs {
			d := p.byName[name]
			if d == nil || afresh(name) || slices.Contains(a.page.Abandon, name) {
				continue
			}
			for _, index := range shards {
				if index < len(d.owners) && d.owners[index] == nobody {
					d.owners[index] = number
				}
			}
		}
	}
}

// keepSealed leaves a sealed job's shards where they are, since only their owners
// may still have its old definition.
func (p *plan) keepSealed(d *demand, node *Job) {
	heirs := d.eligible
	if len(heirs) == 0 && node.Seal.Next != nil {
		heirs = p.eligible(d.name, node, *node.Seal.Next)
	}
	d.fixed = true
	for index, owner := range d.owners {
		switch {
		case owner != nobody && p.survey.members[owner].able():
		case len(heirs) > 0:
			d.owners[index] = heirs[index%len(heirs)]
		default:
			d.owners[index] = nobody
		}
	}
}

// make gives the pages that hold anything, by their names.
func (p *plan) make() map[string]*Assignment {
	for i, d := range p.demands {
		if node := p.nodes[i]; node.Seal != nil && !d.fixed {
			p.keepSealed(d, node)
		}
	}
	members := p.survey.members
	place(p.demands, len(members))
	pages := make([][assignPages]*Assignment, len(members))
	leader, leaderKnown := p.numbers[p.leader]
	for i, d := range p.demands {
		node, number := p.nodes[i], assignPage(d.name)
		// What nobody can run must still end, if a generation or a lock waits for it.
		abandoned := leaderKnown && slices.Contains(d.owners, nobody) && (node.Seal != nil || node.Spec.Lock != "")
		for index, owner := range d.owners {
			if owner == nobody && !abandoned {
				continue
			}
			if owner == nobody {
				owner = leader
			}
			if pages[owner][number] == nil {
				pages[owner][number] = &Assignment{Jobs: map[string]Set{}}
			}
			if node.Spec.Shape.EveryHost {
				index = 0
			}
			page := pages[owner][number]
			page.Jobs[d.name] = append(page.Jobs[d.name], index)
		}
		if abandoned {
			pages[leader][number].Abandon = append(pages[leader][number].Abandon, d.name)
		}
	}
	named := map[string]*Assignment{}
	for owner := range pages {
		for number, page := range &pages[owner] {
			if page != nil {
				named[assignPart(members[owner].Name, number)] = page
			}
		}
	}
	return named
}
