package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"

	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

const listsInFlight = 256

// DumpedNode is one node of the registry.
type DumpedNode struct {
	Version int32           `json:"version"`
	Data    json.RawMessage `json:"data,omitempty"`
	// Raw is the content, in base64, of a node that does not hold JSON.
	Raw []byte `json:"raw,omitempty"`
}

// Dump reads every node, by its path. It is no snapshot.
//
// Its cost is the number of requests. So a job's records are read by their known
// names, and only a node that turns out to have other children is listed.
func (c *Cluster) Dump(ctx context.Context) (map[string]DumpedNode, error) {
	s, err := c.o.Session()
	if err != nil {
		return nil, err
	}
	dump, unread := map[string]DumpedNode{}, map[string]int32{} // how many of each node's children
	for paths := []string{"/"}; len(paths) > 0; {
		found, err := registry.GetAll(ctx, s, paths, false)
		if err != nil {
			return nil, err
		}
		var next []string
		for i, node := range found {
			if at := paths[i]; node.Exists {
				unread[path.Dir(at)]--
				dump[at], unread[at] = dumped(node.Node), node.Children
				next = append(next, recordsBelow(at, node.Data)...)
			}
		}
		if paths = next; len(paths) > 0 {
			continue
		}
		maps.DeleteFunc(unread, func(_ string, n int32) bool { return n <= 0 })
		if paths, err = listAll(ctx, s, slices.Collect(maps.Keys(unread))); err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(paths, func(at string) bool { _, read := dump[at]; return read })
		clear(unread)
	}
	return dump, nil
}

func dumped(node registry.Node) DumpedNode {
	if json.Valid(node.Data) {
		return DumpedNode{Version: node.Version, Data: node.Data}
	}
	return DumpedNode{Version: node.Version, Raw: node.Data}
}

// recordsBelow gives the paths of the records that a node calls for, if it is a job's.
func recordsBelow(at string, data []byte) (paths []string) {
	if path.Dir(at) != shard.JobsPath {
		return nil
	}
	if job := shard.Decode[shard.Job](data); job != nil && job.Retired == 0 {
		for _, key := range job.Keys() {
			paths = append(paths, path.Join(at, string(key)))
		}
	}
	return paths
}

// listAll gives the paths of the parents' children.
func listAll(ctx context.Context, s registry.Session, parents []string) ([]string, error) {
	lists := make([][]string, len(parents))
	err := registry.Pipeline(ctx, s, len(parents), listsInFlight, func(ctx context.Context, i int) (err error) {
		lists[i], err = children(ctx, s, parents[i])
		return err
	})
	var paths []string
	for i, parts := range lists {
		for _, part := range parts {
			paths = append(paths, path.Join(parents[i], part))
		}
	}
	return paths, err
}
