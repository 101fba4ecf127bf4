package localreg

import (
	"bytes"
	"encoding/binary"
	"errors"

	"ejd/pkg/registry"
	"ejd/pkg/registry/tree"
)

// A row of the log is changes, end to end. Each is its kind in one byte; its
// version, path length and data length in four bytes each; its path; its data.
const headerBytes = 13

var errBadRow = errors.New("a stored change is damaged")

func appendChange(row []byte, c tree.Change) []byte {
	row = append(row, byte(c.Kind))
	row = binary.BigEndian.AppendUint32(row, uint32(c.Node.Version))
	row = binary.BigEndian.AppendUint32(row, uint32(len(c.Path)))
	row = binary.BigEndian.AppendUint32(row, uint32(len(c.Node.Data)))
	return append(append(row, c.Path...), c.Node.Data...)
}

// replay makes a row's changes to nodes.
func replay(row []byte, nodes map[string]registry.Node) error {
	for len(row) > 0 {
		if len(row) < headerBytes {
			return errBadRow
		}
		kind, version := registry.Kind(row[0]), int32(binary.BigEndian.Uint32(row[1:]))
		pathEnd := headerBytes + int64(binary.BigEndian.Uint32(row[5:]))
		dataEnd := pathEnd + int64(binary.BigEndian.Uint32(row[9:]))
		if dataEnd > int64(len(row)) {
			return errBadRow
		}
		switch path := string(row[headerBytes:pathEnd]); kind {
		case registry.Create, registry.Set:
			nodes[path] = registry.Node{Data: bytes.Clone(row[pathEnd:dataEnd]), Version: version}
		case registry.Delete:
			delete(nodes, path)
		default:
			return errBadRow
		}
		row = row[dataEnd:]
	}
	return nil
}
