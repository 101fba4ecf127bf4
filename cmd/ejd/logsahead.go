package main

import (
	"golang.org/x/sync/errgroup"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

// readAheadSize is the longest output that is read ahead. A batch of them is held in memory.
const readAheadSize = 64 << 10

// fetched is an output that was read ahead of its turn. The zero value is one that was not.
type fetched struct {
	data []byte
	err  error
}

// bundle is the outputs that one request asks an agent for.
type bundle struct {
	agent  string
	keys   []history.Key
	places []int // in the batch
	size   int64
}

// bundles groups the short outputs of shards that have ended, and of which nothing has been printed.
func (l *logs) bundles(batch []history.Entry) (all []*bundle) {
	open := map[[2]string]*bundle{}
	for i := range batch {
		e := &batch[i]
		if e.Result == "" || e.Step != "" || e.OutputSize <= 0 || e.OutputSize > readAheadSize || l.streams[e.Key()] != nil {
			continue
		}
		origin := [2]string{e.Agent, e.Host}
		b := open[origin]
		if b == nil || b.size+e.OutputSize > cluster.MaxOutputsSize {
			b = &bundle{agent: e.Agent}
			open[origin], all = b, append(all, b)
		}
		b.keys, b.places, b.size = append(b.keys, e.Key()), append(b.places, i), b.size+e.OutputSize
	}
	return all
}

// readAhead asks the agents side by side, and answers in the order of the batch.
func (l *logs) readAhead(batch []history.Entry) []fetched {
	ahead := make([]fetched, len(batch))
	var reading errgroup.Group
	reading.SetLimit(api.RequestsAtOnce)
	for _, b := range l.bundles(batch) {
		reading.Go(func() error {
			outputs, err := l.client.Outputs(l.cmd.Context(), b.agent, b.keys)
			for i, place := range b.places {
				if ahead[place].err = err; i < len(outputs) {
					ahead[place].data = outputs[i]
				}
			}
			return nil
		})
	}
	_ = reading.Wait() // each error is told in its attempt's turn
	return ahead
}
