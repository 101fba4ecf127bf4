package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/cluster"
)

const (
	gridColumns = 36
	gridRows    = 25
)

// grid is shards by runs, under a bar for each run's duration. Where shards
// outnumber rows, a row is a band of them that shows its worst result.
type grid struct {
	Bars            []bar
	Rows            []gridRow
	Longest, Median time.Duration
	MedianAt        float64 // from the top, as a share of the height
	Banded          bool
	// Window words the shards that are shown and Widen shows all, when the page is narrowed to some.
	Window, Widen string
}

type bar struct {
	cell
	Top, Height float64
	Time        string // under every few columns
	Newest      bool   // it is where the Tab key enters the grid, whatever is selected
}

type gridRow struct {
	Label, URL  string
	Mark, Owner string
	Cells       []cell
}

// column answers how each part of one run stands.
type column struct {
	*runBrief
	others map[part]string
}

func newColumn(b *runBrief) column {
	c := column{b, map[part]string{}}
	for _, o := range b.Others {
		c.others[partOf(o.Step, o.Host, o.Shard)] = o.Result
	}
	for p := range b.going {
		c.others[p] = markRunning
	}
	return c
}

// member is a part of the job as it is now. Its index is -1 unless it is a numbered shard.
type member struct {
	part  part
	index int
}

func (c column) result(m member) string {
	return cmp.Or(c.others[m.part], c.ShardResult(m.index), c.others[wholeRun])
}

type gridBuilder struct {
	columns []column
	places  int
	at      selection
	shown   selection // the run and the part below the grid
}

func newGrid(j *cluster.JobStatus, runs []*runBrief, at selection, shown *runView) *grid {
	b := gridBuilder{places: depth(j, gridColumns), at: at}
	if shown != nil {
		b.shown = shown.selected
	}
	for _, run := range runs {
		b.columns = append(b.columns, newColumn(run))
	}
	g := &grid{}
	b.addBars(g)
	from, to := at.window(len(j.Shards))
	if to-from < len(j.Shards) {
		g.Window, g.Widen = fmt.Sprintf("%d–%d", from, to-1), selection{job: at.job, run: at.run}.url()
	}
	size := bandSize(to - from)
	g.Banded = size > 1
	b.addStep(g, before)
	for first := from; first < to; first += size {
		g.Rows = append(g.Rows, b.shardRow(j, first, min(first+size, to)))
	}
	b.addStep(g, after)
	return g
}

// bandSize is the least round number of shards to a row with which they all fit.
func bandSize(shards int) int {
	if shards <= gridRows {
		return 1
	}
	for power := 1; ; power *= 10 {
		for _, size := range []int{5 * power, 10 * power, 25 * power} {
			if size*gridRows >= shards {
				return size
			}
		}
	}
}

func (b *gridBuilder) addBars(g *grid) {
	var ended []time.Duration
	for _, c := range b.columns {
		if g.Longest = max(g.Longest, c.took()); c.took() > 0 && len(c.going) == 0 {
			ended = append(ended, c.took())
		}
	}
	share := func(d time.Duration) float64 { return float64(d) / float64(max(g.Longest, 1)) }
	g.Median = median(ended)
	g.MedianAt = 1 - share(g.Median)
	layout := timeLayout(b.columns[len(b.columns)-1].ScheduledAt.Sub(b.columns[0].ScheduledAt).Abs())
	for i, c := range b.columns {
		const least = 0.02
		one := bar{Newest: i == len(b.columns)-1, Height: max(share(c.took()), least), cell: cell{
			Key: c.RunID, Mark: c.mark, Title: c.title(), URL: b.at.at(c.RunID, "").url(), Selected: c.RunID == b.shown.run,
		}}
		if one.Top = 1 - one.Height; (len(b.columns)-1-i)%max(1, b.places/6) == 0 {
			one.Time = c.ScheduledAt.Format(layout)
		}
		g.Bars = append(g.Bars, one)
	}
	g.Bars = padded(g.Bars, b.places)
}

// timeLayout tells apart the times within a span.
func timeLayout(span time.Duration) string {
	switch {
	case span > 6*24*time.Hour:
		return "2 Jan"
	case span > 20*time.Hour:
		return "Mon 15:04"
	case span > 30*time.Minute:
		return "15:04"
	}
	return time.TimeOnly
}

func (b *gridBuilder) addStep(g *grid, step part) {
	if slices.ContainsFunc(b.columns, func(c column) bool { return c.others[step] != "" }) {
		g.Rows = append(g.Rows, b.row(step.label(), []member{{step, -1}}, b.at))
	}
}

func (b *gridBuilder) shardRow(j *cluster.JobStatus, from, to int) gridRow {
	members := make([]member, 0, to-from)
	for i := from; i < to; i++ {
		m := member{partOfShard(j, &j.Shards[i]), j.Shards[i].Index}
		if j.EveryHost {
			m.index = -1
		}
		members = append(members, m)
	}
	if len(members) == 1 {
		row := b.row(members[0].part.label(), members, b.at)
		row.Mark, row.Owner = string(j.Shards[from].State), j.Shards[from].Owner
		return row
	}
	narrowed := b.at.among(from, to-1)
	row := b.row(fmt.Sprintf("%d–%d", from, to-1), members, narrowed)
	row.URL = narrowed.url()
	return row
}

func (b *gridBuilder) row(label string, members []member, target selection) gridRow {
	row := gridRow{Label: label}
	shownHere := slices.ContainsFunc(members, func(m member) bool { return m.part == b.shown.part })
	for _, c := range b.columns {
		worst, worstPart, counts := markNone, part(""), map[string]int{}
		for _, m := range members {
			if result := c.result(m); result != "" {
				if counts[result]++; severity(result) > severity(worst) {
					worst, worstPart = result, m.part
				}
			}
		}
		words := cmp.Or(tally(counts), "no result")
		if len(members) == 1 && worst != markNone {
			words = worst
		}
		row.Cells = append(row.Cells, cell{
			Key: c.RunID, Mark: worst, Title: label + ", " + stamp(c.ScheduledAt) + ": " + words,
			URL: target.at(c.RunID, worstPart).url(), Selected: shownHere && c.RunID == b.shown.run,
		})
	}
	row.Cells = padded(row.Cells, b.places)
	return row
}
