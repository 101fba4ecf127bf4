package shard

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ejd/pkg/job"
)

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func unplaced(name string, strategy job.Strategy, shards int, eligible []int) *demand {
	return &demand{name: name, strategy: strategy, eligible: eligible, owners: slices.Repeat([]int{nobody}, shards)}
}

func TestStrategiesGiveElasticJobsResults(t *testing.T) {
	data, err := os.ReadFile("testdata/strategy.tsv")
	if err != nil {
		t.Fatal(err)
	}
	rows := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(data)), "\n"), func(row string) bool { return row[0] == '#' })[1:]
	if len(rows) == 0 {
		t.Fatal("no vectors")
	}
	for _, row := range rows {
		fields := strings.Split(row, "\t")
		agents, _ := strconv.Atoi(fields[2])
		shards, _ := strconv.Atoi(fields[3])
		d := unplaced(fields[1], job.Strategy(fields[0]), shards, upTo(agents))
		place([]*demand{d}, agents)
		got := make([]string, agents)
		for index, owner := range d.owners {
			got[owner] = strings.TrimPrefix(got[owner]+","+strconv.Itoa(index), ",")
		}
		if strings.Join(got, "|") != fields[4] {
			t.Errorf("%s: got %s", row, strings.Join(got, "|"))
		}
	}
}

// replace gives the demands other agents, and counts the shards that move.
func replace(t *testing.T, demands []*demand, agents int, eligible []int) (moved int) {
	t.Helper()
	var before [][]int
	for _, d := range demands {
		d.eligible, before = eligible, append(before, slices.Clone(d.owners))
	}
	place(demands, agents)
	load := map[int]int{}
	for i, d := range demands {
		have := map[int]int{}
		for index, owner := range d.owners {
			have[owner]++
			load[owner]++
			if owner != before[i][index] {
				moved++
			}
		}
		requireEven(t, d.name, have, eligible, len(d.owners))
	}
	requireEven(t, "all jobs", load, eligible, len(slices.Concat(before...)))
	return moved
}

func requireEven(t *testing.T, what string, counts map[int]int, eligible []int, total int) {
	t.Helper()
	for _, agent := range eligible {
		if share := total / len(eligible); counts[agent] < share || counts[agent] > share+1 {
			t.Fatalf("%s: agent %d has %d of %d shards, among %d agents", what, agent, counts[agent], total, len(eligible))
		}
		delete(counts, agent)
	}
	if len(counts) > 0 {
		t.Fatalf("%s: agents that are not eligible have shards: %v", what, counts)
	}
}

func TestBalancedIsEvenAndMovesLittle(t *testing.T) {
	for _, c := range []struct{ jobs, shards, agents int }{{300, 1, 3}, {1, 1000, 50}, {1000, 1, 50}, {100, 10, 50}, {40, 7, 4}, {30, 64, 9}} {
		t.Run(fmt.Sprintf("%d jobs of %d on %d", c.jobs, c.shards, c.agents), func(t *testing.T) {
			var demands []*demand
			for i := range c.jobs {
				demands = append(demands, unplaced(strconv.Itoa(i), job.Balanced, c.shards, nil))
			}
			all := upTo(c.agents + 1)
			replace(t, demands, len(all), all[1:])
			if moved := replace(t, demands, len(all), all[1:]); moved != 0 {
				t.Errorf("%d shards moved though nothing changed", moved)
			}
			// One agent's share must move. Keeping each job even can cost a few more.
			share := c.jobs*c.shards/len(all) + 1
			if moved := replace(t, demands, len(all), all); moved > share*5/4 {
				t.Errorf("a join moved %d shards, and a share is %d", moved, share)
			}
			if moved := replace(t, demands, len(all), all[:c.agents]); moved > share*5/4 {
				t.Errorf("a leave moved %d shards, and a share is %d", moved, share)
			}
		})
	}
}

// BenchmarkPlan is the leader's whole plan at the limits: 500 agents, one of which
// has just joined, and 200,000 shards.
func BenchmarkPlan(b *testing.B) {
	for _, jobs := range []int{20, 2000, 20000} {
		b.Run(fmt.Sprintf("%d jobs", jobs), func(b *testing.B) {
			offers, nodes := page{}, map[string]*Job{}
			for i := range jobs {
				offer := &Offer{Spec: job.Spec{Shape: job.Shape{Shards: job.MaxTotalShards / jobs}, Strategy: job.Balanced}}
				offers["job-"+strconv.Itoa(i)], nodes["job-"+strconv.Itoa(i)] = offer, newJob(offer, 1)
			}
			s := newSurvey(nil, false)
			plan := func(agents int, from []assigned) (to []assigned) {
				s.members = nil
				for i := range agents {
					s.members = append(s.members, &Member{Name: fmt.Sprintf("%03d", i), Node: &Agent{Pages: []string{"p"}}, Live: &Live{}})
				}
				s.index(map[string]*page{"p": &offers})
				p := newPlan(s, "000")
				for i := range jobs {
					name := "job-" + strconv.Itoa(i)
					p.add(name, nodes[name])
				}
				p.startFrom(from, func(string) bool { return false })
				for part, page := range p.make() {
					to = append(to, assigned{part: part, agent: part[:3], page: page, entry: &entry{data: Encode(page)}})
				}
				return to
			}
			b.Run("first", func(b *testing.B) {
				for b.Loop() {
					plan(MaxAgents, nil)
				}
			})
			before := plan(MaxAgents-1, nil)
			b.Run("join", func(b *testing.B) {
				for b.Loop() {
					plan(MaxAgents, before)
				}
			})
		})
	}
}
