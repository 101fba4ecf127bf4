package api

import (
	"bytes"
	"context"
	"errors"
	"io"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

// archive is the cluster.Peer that a history alone makes: an agent that is not running.
type archive struct {
	store *history.Store
}

func (a archive) History(ctx context.Context, q history.Query) ([]history.Entry, error) {
	return a.store.Query(ctx, q)
}

func (a archive) Recent(ctx context.Context, jobs []string, n int) (map[string][]history.RunSummary, error) {
	return a.store.Recent(ctx, jobs, n)
}

func (a archive) Output(ctx context.Context, key history.Key, tail int) (output io.ReadCloser, err error) {
	if tail > 0 {
		var data []byte
		data, err = a.store.Tail(ctx, key, tail)
		output = io.NopCloser(bytes.NewReader(data))
	} else {
		output, err = a.store.Output(ctx, key)
	}
	if errors.Is(err, history.ErrNotFound) || errors.Is(err, history.ErrPruned) {
		return nil, cluster.Errorf(cluster.NotFound, "%v", err)
	}
	return output, err
}

func (a archive) Outputs(ctx context.Context, keys []history.Key) ([][]byte, error) {
	outputs, room := make([][]byte, len(keys)), cluster.MaxOutputsSize
	for i, key := range keys {
		data, err := a.store.Tail(ctx, key, room+1)
		if len(data) > room {
			break
		} else if err == nil {
			outputs[i], room = data, room-len(data)
		}
	}
	return outputs, ctx.Err()
}

func (archive) Live(_ context.Context, _ cluster.Source, offset int64) (*cluster.Chunk, error) {
	return &cluster.Chunk{Data: []byte{}, Next: offset, Ended: true}, nil
}

func (archive) Report(context.Context, cluster.ReportQuery) (*cluster.Report, error) {
	return nil, errors.New("it is not running")
}
