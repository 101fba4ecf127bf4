package web

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"ejd/pkg/history"
)

func jobURL(job string) string { return "/jobs/" + url.PathEscape(job) }

func runURL(job, run string) string { return address(jobURL(job), url.Values{"run": {run}}) }

// agentID names an agent's row on the page of agents, and agentURL leads there.
func agentID(agent string) string { return "agent-" + agent }

func agentURL(agent string) string { return "/agents#" + url.PathEscape(agentID(agent)) }

// orderURL is where the API takes an order for one of the "jobs" or the "agents".
func orderURL(kind, name, order string) string {
	return "/api/v1/" + kind + "/" + url.PathEscape(name) + "/" + order
}

// address leaves out the parameters that are empty.
func address(path string, query url.Values) string {
	maps.DeleteFunc(query, func(_ string, values []string) bool { return slices.Equal(values, []string{""}) })
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// part names one shard, step or host of a run, as it is written in an address.
type part string

const (
	before part = "before"
	after  part = "after"
	// wholeRun stands for a run that was missed as one.
	wholeRun part = "run"
)

const hostPrefix = "host:"

func partOf(step, host string, shard int) part {
	switch {
	case step != "":
		return part(step)
	case host != "":
		return part(hostPrefix + host)
	case shard < 0:
		return wholeRun
	}
	return part(strconv.Itoa(shard))
}

func partOfEntry(e *history.Entry) part { return partOf(e.Step, e.Host, e.Shard) }

func (p part) label() string {
	if host, ok := strings.CutPrefix(string(p), hostPrefix); ok {
		return host
	}
	switch p {
	case before, after:
		return string(p)
	case wholeRun:
		return "whole run"
	}
	return "shard " + string(p)
}

// selection is what a job's page shows. Where a field is empty, the page chooses.
type selection struct {
	job, run string
	part     part
	attempt  string
	shards   string // such as 200-399
}

func selectionOf(job string, query url.Values) selection {
	return selection{job: job, run: query.Get("run"), part: part(query.Get("part")), attempt: query.Get("attempt"), shards: query.Get("shards")}
}

func (s selection) url() string {
	return address(jobURL(s.job), url.Values{"run": {s.run}, "part": {string(s.part)}, "attempt": {s.attempt}, "shards": {s.shards}})
}

// at selects a run, and perhaps a part of it, among the same shards.
func (s selection) at(run string, p part) selection {
	return selection{job: s.job, run: run, part: p, shards: s.shards}
}

func (s selection) atEntry(e *history.Entry) selection {
	s = s.at(e.RunID, partOfEntry(e))
	s.attempt = strconv.Itoa(e.Attempt)
	return s
}

// among narrows the page to the shards from first to last.
func (s selection) among(first, last int) selection {
	return selection{job: s.job, run: s.run, shards: strconv.Itoa(first) + "-" + strconv.Itoa(last)}
}

// window gives the selected shards, of total, as bounds for a slice.
func (s selection) window(total int) (from, to int) {
	first, last, _ := strings.Cut(s.shards, "-")
	from = number(first, 0, 0, total-1)
	return from, min(total, number(last, total-1, from, total-1)+1)
}
