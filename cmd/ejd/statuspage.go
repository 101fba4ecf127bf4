package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/display"
	"ejd/pkg/shard"
)

// statusPage lays out a status for a person.
type statusPage struct {
	display.Screen
	*cluster.Status
}

func (p statusPage) printCluster() {
	if len(p.Problems) == 0 {
		p.Line(display.Green.Of("No problems."), display.Plain.Of(" "+p.summary()))
	}
	p.printProblems()
	p.Line()
	p.printAgents()
	p.Line()
	if len(p.Jobs) == 0 {
		p.Line(display.Dim.Of("No jobs yet. Put a YAML file in the agent's jobs_dir; `ejd doctor` says where that is."))
	}
	rows := make([][]display.Cell, len(p.Jobs))
	for i := range p.Jobs {
		j := &p.Jobs[i]
		rows[i] = []display.Cell{
			display.Bold.Of(j.Name), {Text: scheduleOf(j)}, jobState(j), {Text: strconv.Itoa(j.Total)},
			p.lastOfJob(j), {Text: p.next(j)}, {Text: p.owners(j)}, display.Yellow.Of(cmp.Or(j.Why, whyMissed(j))),
		}
	}
	p.Table([]string{"JOB", "SCHEDULE", "STATE", "SHARDS", "LAST", "NEXT", "AGENTS", "WHY"}, rows)
}

func (p statusPage) summary() string {
	online, failing := 0, 0
	for _, a := range p.Agents {
		if a.Online {
			online++
		}
	}
	for i := range p.Jobs {
		if last := p.Jobs[i].Last; last != nil && last.Result != shard.OK {
			failing++
		}
	}
	text := display.Count(online, "agent") + " online, " + display.Count(len(p.Jobs), "job")
	if failing > 0 {
		text += fmt.Sprintf(", %d with a last result that is not ok", failing)
	}
	return text + "."
}

func (p statusPage) printProblems() {
	for _, problem := range p.Problems {
		p.Line(display.Red.Of("problem: "), display.Plain.Of(problem.Message))
	}
	if p.Partial {
		p.Line(display.Yellow.Of("note: "), display.Plain.Of("what follows is only what this agent knows"))
	}
	for _, note := range p.Notes {
		p.Line(display.Yellow.Of("note: "), display.Plain.Of(note.Message))
	}
}

func (p statusPage) printAgents() {
	mixed := slices.ContainsFunc(p.Agents, func(a cluster.AgentStatus) bool {
		return a.Online && slices.ContainsFunc(p.Agents, func(b cluster.AgentStatus) bool { return b.Online && b.Release != a.Release })
	})
	rows := make([][]display.Cell, len(p.Agents))
	for i, a := range p.Agents {
		var running, release string
		if (a.Online && !a.Silent) || p.Partial {
			running = strconv.Itoa(a.Running)
		}
		if mixed {
			release = a.Release
		}
		rows[i] = []display.Cell{
			display.Bold.Of(a.Name), p.agentState(&a), {Text: strconv.Itoa(a.Shards)}, {Text: running},
			{Text: a.Host}, {Text: release}, display.Dim.Of(display.Labels(a.OwnLabels())),
		}
	}
	p.Table([]string{"AGENT", "STATE", "SHARDS", "RUNNING", "HOST", "RELEASE", "LABELS"}, rows)
}

func (p statusPage) agentState(a *cluster.AgentStatus) display.Cell {
	state := display.Green.Of("online")
	switch {
	case p.Partial:
		state = display.Red.Of("cut off")
	case !a.Online:
		state = display.Red.Of("offline")
	case a.Silent:
		state = display.Red.Of("not answering")
	case a.Skewed:
		state = display.Red.Of("wrong clock")
	case a.Leaving:
		state = display.Yellow.Of("shutting down")
	case a.Drained:
		state.Style = display.Yellow
	}
	if a.Drained {
		state.Text += ", drained"
	}
	if a.Name == p.Leader {
		state.Text += ", leader"
	}
	return state
}

func scheduleOf(j *cluster.JobStatus) string {
	switch {
	case j.Schedule != "":
		return j.Schedule
	case len(j.Needs) > 0:
		return "after " + display.List(j.Needs)
	}
	return "on demand"
}

func stateCell(state cluster.State) display.Cell {
	switch state {
	case cluster.Running:
		return display.Cyan.Of(string(state))
	case cluster.Waiting, cluster.Disabled:
		return display.Yellow.Of(string(state))
	case cluster.Paused:
		return display.Red.Of(string(state))
	default:
		return display.Dim.Of(string(state))
	}
}

func jobState(j *cluster.JobStatus) display.Cell {
	cell := stateCell(j.State)
	switch {
	case j.Steps != nil && j.Steps.Current != nil:
		cell.Text += " " + string(j.Steps.Current.Step)
	case j.State == cluster.Running && j.Total > 1:
		cell.Text += fmt.Sprintf(" %d/%d", j.Running, j.Total)
	}
	if j.Disabled && j.State != cluster.Disabled {
		cell.Text += ", disabled"
	} else if !j.Disabled && j.DisabledShards > 0 {
		cell.Text += fmt.Sprintf(", %d disabled", j.DisabledShards)
	}
	return cell
}

// resultCell gives a result, with the exit code where that adds something.
func resultCell(result shard.Result, exitCode *int) display.Cell {
	switch {
	case result == shard.OK:
		return display.Green.Of(string(result))
	case result == shard.Failed && exitCode != nil:
		return display.Red.Of(fmt.Sprintf("%s (exit %d)", result, *exitCode))
	case result == shard.Stopped || result == shard.Missed:
		return display.Yellow.Of(string(result))
	}
	return display.Red.Of(string(result))
}

func (p statusPage) last(e *cluster.Ending) display.Cell {
	if e == nil {
		return display.Cell{}
	}
	cell := resultCell(e.Result, e.ExitCode)
	cell.Text += " " + display.Relative(e.EndedAt, p.Time)
	return cell
}

func (p statusPage) lastOfJob(j *cluster.JobStatus) display.Cell {
	cell := p.last(j.Last)
	switch {
	case j.Last == nil && (p.Partial || j.Total == 0): // those who would know cannot be asked
	case j.Last == nil && j.State == cluster.Running:
		return display.Dim.Of("first run")
	case j.Last == nil:
		return display.Dim.Of("not run yet")
	case j.Last.Result == shard.OK:
	case j.Last.Step != "":
		cell.Text = string(j.Last.Step) + " " + cell.Text
	case j.Last.Result == shard.Missed && j.Failed == j.Total: // "2/2 missed" would read as a count of slots
	case j.Failed > 1 && j.Last.Result != shard.Failed && j.Last.Result != shard.Missed: // the others may have ended otherwise
		cell.Text = fmt.Sprintf("%d/%d failed (%s) %s", j.Failed, j.Total, j.Last.Result, display.Relative(j.Last.EndedAt, p.Time))
	case j.Total > 1 && j.Failed > 0:
		cell.Text = fmt.Sprintf("%d/%d %s", j.Failed, j.Total, cell.Text)
	}
	return cell
}

// whyMissed is all that there is to learn of a missed slot, which has no output.
func whyMissed(j *cluster.JobStatus) string {
	if j.Last == nil || j.Last.Result != shard.Missed {
		return ""
	}
	return "missed: " + j.Last.Reason
}

func (p statusPage) next(j *cluster.JobStatus) string {
	if j.Next == nil {
		return ""
	}
	return display.Relative(*j.Next, p.Time)
}

func (p statusPage) owners(j *cluster.JobStatus) string {
	switch {
	case len(p.Agents) == 1:
		return ""
	case len(j.Owners) > 3:
		return display.Count(len(j.Owners), "agent")
	}
	return strings.Join(j.Owners, ", ")
}

func (p statusPage) printJob(j *cluster.JobStatus) {
	if p.printProblems(); len(p.Problems)+len(p.Notes) > 0 {
		p.Line()
	}
	facts := [][]display.Cell{{display.Dim.Of("job"), display.Bold.Of(j.Name)}}
	add := func(name string, value display.Cell) {
		if value.Text != "" {
			facts = append(facts, []display.Cell{display.Dim.Of(name), value})
		}
	}
	add("description", display.Plain.Of(strings.TrimSpace(j.Description)))
	schedule := scheduleOf(j)
	if j.Schedule != "" {
		schedule += "  (" + j.Timezone + ")"
	}
	add("schedule", display.Plain.Of(schedule))
	add("state", jobState(j))
	add("disabled on", display.Yellow.Of(strings.Join(j.DisabledOn, ", ")))
	if j.Next != nil {
		add("next", display.Plain.Of(p.next(j)+"  ("+j.Next.Format(time.RFC3339)+")"))
	}
	last := p.lastOfJob(j)
	if j.Last != nil {
		last.Text += "  (run " + j.Last.RunID + ")"
	}
	add("last", last)
	p.Table(nil, facts)
	p.Line()

	var rows [][]display.Cell
	if s := j.Steps; s != nil && (s.Current != nil || s.Last != nil || s.State == cluster.Waiting) {
		rows = append(rows, p.shardRow("steps", s))
	}
	for i := range j.Shards {
		rows = append(rows, p.shardRow(strconv.Itoa(j.Shards[i].Index), &j.Shards[i]))
	}
	p.Table([]string{"SHARD", "OWNER", "STATE", "LAST", "TOOK", "WHY"}, rows)
	p.suggestNextStep(j)
}

func (p statusPage) shardRow(name string, s *cluster.ShardStatus) []display.Cell {
	state, why := stateCell(s.State), display.Yellow.Of(s.Why)
	if s.State == cluster.Idle {
		why.Style = display.Dim
	}
	if now := s.Current; now != nil && s.State != cluster.Waiting {
		if now.Step != "" {
			state.Text += " " + string(now.Step)
		}
		state.Text += " for " + display.Span(p.Time.Sub(now.StartedAt))
		if now.Agent != s.Owner {
			state.Text += " on " + now.Agent
		}
		if now.Attempt > 1 {
			state.Text += fmt.Sprintf(", attempt %d", now.Attempt)
		}
	}
	last, took := p.last(s.Last), ""
	if e := s.Last; e != nil {
		if e.Step != "" {
			last.Text = string(e.Step) + " " + last.Text
		}
		if e.Reason != "" {
			last.Text += ": " + e.Reason
		}
		if !e.StartedAt.IsZero() {
			took = display.Span(e.EndedAt.Sub(e.StartedAt))
		}
	}
	return []display.Cell{{Text: name}, {Text: s.Owner}, state, last, {Text: took}, why}
}

func (p statusPage) suggestNextStep(j *cluster.JobStatus) {
	if j.Last == nil || (j.Last.Result != shard.Failed && j.Last.Result != shard.TimedOut) {
		return
	}
	logs := fmt.Sprintf("ejd logs %s --run %s", j.Name, j.Last.RunID)
	if at := slices.IndexFunc(j.Shards, func(s cluster.ShardStatus) bool {
		return s.Last != nil && s.Last.RunID == j.Last.RunID && s.Last.Result != shard.OK
	}); at >= 0 && j.Last.Step == "" && j.Total > 1 && !j.EveryHost {
		logs += " --shard " + strconv.Itoa(j.Shards[at].Index)
	}
	advice := "`" + logs + "` shows the output"
	if j.State == cluster.Idle {
		advice += ", and `ejd retry " + j.Name + "` runs again what failed"
	}
	p.Line()
	p.Line(display.Dim.Of(advice + "."))
}
