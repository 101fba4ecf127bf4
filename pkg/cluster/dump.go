package cluster

import (
	"context"
	"encoding/json"
	"path"

	"ejd/pkg/registry"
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
func (c *Cluster) Dump(ctx context.Context) (map[string]DumpedNode, error) {
	s, err := c.o.Session()
	if err != nil {
		return nil, err
	}
	dump := map[string]DumpedNode{}
	for level := []string{"/"}; len(level) > 0; {
		found, err := registry.GetAll(ctx, s, level, false)
		if err != nil {
			return nil, err
		}
		var parents []string
		for i, node := range found {
			if node.Children > 0 {
				parents = append(parents, level[i])
			}
			if json.Valid(node.Data) {
				dump[level[i]] = DumpedNode{Version: node.Version, Data: node.Data}
			} else if node.Exists {
				dump[level[i]] = DumpedNode{Version: node.Version, Raw: node.Data}
			}
		}
		if level, err = nextLevel(ctx, s, parents); err != nil {
			return nil, err
		}
	}
	return dump, nil
}

func nextLevel(ctx context.Context, s registry.Session, parents []string) ([]string, error) {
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
