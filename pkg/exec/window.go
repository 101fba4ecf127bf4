package exec

import (
	"fmt"
	"io"
)

// store is where a window keeps its bytes: a file, or memory.
type store interface {
	io.ReaderAt
	io.WriterAt
}

// memory is a store that grows as it is written.
type memory []byte

func (m *memory) ReadAt(p []byte, offset int64) (int, error) { return copy(p, (*m)[offset:]), nil }

func (m *memory) WriteAt(p []byte, offset int64) (int, error) {
	if short := int(offset) + len(p) - len(*m); short > 0 {
		*m = append(*m, make([]byte, short)...)
	}
	return copy((*m)[offset:], p), nil
}

// markerRoom is enough for any marker.
const markerRoom = 48

func marker(dropped int64) []byte { return fmt.Appendf(nil, "\n[ejd: %d bytes dropped]\n", dropped) }

// window keeps the head and the tail of a stream within limit bytes. The first
// half of its store is the head, and the second a ring.
type window struct {
	store store
	limit int64
	total int64 // bytes written, kept or not
	// sealed is the size of a store that holds what writeTo wrote, in place of a ring.
	sealed int64
}

func (w *window) head() int64 { return w.limit / 2 }

// place returns where a stream offset lies in the store, and how many bytes follow it there.
func (w *window) place(offset int64) (at, room int64) {
	switch head := w.head(); {
	case offset < head:
		return offset, head - offset
	case w.sealed > 0:
		return w.sealed - (w.total - offset), w.total - offset
	default:
		at = head + (offset-head)%(w.limit-head)
		return at, w.limit - at
	}
}

func (w *window) write(p []byte) error {
	for len(p) > 0 {
		if surplus := int64(len(p)) - (w.limit - w.head()); surplus > 0 && w.total >= w.head() {
			w.total += surplus // It would be overwritten at once.
			p = p[surplus:]
			continue
		}
		at, room := w.place(w.total)
		n := min(room, int64(len(p)))
		if _, err := w.store.WriteAt(p[:n], at); err != nil {
			return err
		}
		w.total += n
		p = p[n:]
	}
	return nil
}

// gap returns the stream offsets between which bytes are dropped to stay within the limit.
func (w *window) gap() (from, to int64) {
	if w.total <= w.limit {
		return w.total, w.total
	}
	return w.head(), w.total - max(w.limit-w.head()-markerRoom, 0)
}

// read returns up to size bytes from a stream offset, or the marker, and the offset after them.
func (w *window) read(offset, size int64) ([]byte, int64, error) {
	from, to := w.gap()
	if offset >= w.total {
		return nil, offset, nil
	}
	if from <= offset && offset < to {
		return marker(to - offset), to, nil
	}
	at, room := w.place(offset)
	data := make([]byte, min(size, room, w.total-offset))
	_, err := w.store.ReadAt(data, at)
	return data, offset + int64(len(data)), err
}

// writeTo writes the head, the marker and the tail: at most limit bytes.
func (w *window) writeTo(out io.Writer) (written int64, err error) {
	for offset := int64(0); offset < w.total; {
		var data []byte
		if data, offset, err = w.read(offset, 64<<10); err != nil {
			return written, err
		}
		if written+int64(len(data)) > w.limit {
			continue // The limit is too small for the marker.
		}
		if _, err = out.Write(data); err != nil {
			return written, err
		}
		written += int64(len(data))
	}
	return written, nil
}
