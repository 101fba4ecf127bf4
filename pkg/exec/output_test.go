package exec

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

func sequence(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

// wantKept checks that kept is all of a stream, or else its head, a true marker and its tail.
func wantKept(t *testing.T, kept []byte, stream string, limit int) {
	t.Helper()
	if len(stream) <= limit {
		wantText(t, kept, stream)
		return
	}
	head, tail := limit/2, limit-limit/2-markerRoom
	wantText(t, kept, stream[:head]+string(marker(int64(len(stream)-head-tail)))+stream[len(stream)-tail:])
	if len(kept) > limit {
		t.Errorf("%d bytes were kept, with a limit of %d", len(kept), limit)
	}
}

func TestWindowKeepsHeadAndTail(t *testing.T) {
	t.Parallel()
	random, text := rand.New(rand.NewPCG(1, 2)), sequence(1000)
	for range 2000 {
		limit, stream := random.IntN(600), text[:random.IntN(len(text))]
		w := window{store: new(memory), limit: int64(limit)}
		for rest := []byte(stream); len(rest) > 0; {
			n := min(len(rest), 1+random.IntN(700))
			must(t, w.write(rest[:n]))
			rest = rest[n:]
		}
		var kept bytes.Buffer
		_, err := w.writeTo(&kept)
		must(t, err)
		if limit >= 2*markerRoom {
			wantKept(t, kept.Bytes(), stream, limit)
		} else if kept.Len() > limit {
			t.Fatalf("%d bytes were kept, with a limit of %d", kept.Len(), limit)
		}
	}
}

func TestOutputOfEveryLength(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	for i, test := range []struct {
		lines, limit int
		inFile       bool
	}{{100, 1 << 20, false}, {100_000, 1000, false}, {100_000, 1 << 20, true}, {300_000, 100_000, true}} {
		c, stream := r.shell(ID(i), fmt.Sprint("seq ", test.lines)), sequence(test.lines)
		c.MaxOutput = int64(test.limit)
		e := r.run(c)
		wantEnding(t, e, Exited, 0, "")
		kept := e.Output
		if test.inFile {
			var err error
			kept, err = os.ReadFile(e.OutputFile)
			must(t, err)
			if len(e.Output) < 4096 || !strings.HasSuffix(stream, string(e.Output)) {
				t.Errorf("Output is not the end: %.100q", e.Output)
			}
		}
		wantKept(t, kept, stream, test.limit)
		wantKept(t, r.readAll(c.ID), stream, test.limit)
		if e.OutputSize != int64(len(kept)) || test.inFile != (e.OutputFile != "") {
			t.Errorf("size %d and file %q, for %d bytes", e.OutputSize, e.OutputFile, len(kept))
		}
	}
	if files, _ := os.ReadDir(r.options.OutputDir); len(files) != 2 {
		t.Errorf("files: %v", files)
	}
}

func (r *rig) readAll(id ID) (all []byte) {
	for offset := int64(0); ; {
		data, next, err := r.Read(r.t.Context(), id, offset)
		must(r.t, err)
		if len(data) == 0 {
			return all
		}
		all, offset = append(all, data...), next
	}
}

func TestLiveOutput(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	r.start(r.shell(1, "echo one; until test -e more; do sleep 0.02; done; seq 20000; exec sleep 600"))
	eventually(t, "the first line", func() bool { return string(r.readAll(1)) == "one\n" })
	must(t, os.WriteFile(r.dir+"/more", nil, 0o600))
	eventually(t, "the rest", func() bool { return string(r.readAll(1)) == "one\n"+sequence(20000) })
	r.Kill(1)
	must(t, os.Remove(r.ending(1).OutputFile))
	wantKept(t, r.readAll(1), "one\n"+sequence(20000), shortOutput)
	r.Forget(1)
	if _, _, err := r.Read(t.Context(), 1, 0); !errors.Is(err, ErrUnknown) {
		t.Errorf("after Forget: %v", err)
	}
}

func TestEcho(t *testing.T) {
	t.Parallel()
	o := options(t)
	o.EchoOutput, o.OutputDir = true, ""
	r := open(t, o)
	wantEnding(t, r.run(r.shell(1, "seq 200000")), Exited, 0, "")
	var echoed []byte
	for _, e := range r.seen(Output, 1) {
		echoed = append(echoed, e.Data...)
	}
	wantText(t, echoed, sequence(200_000))
}

func TestFailingDiskLosesOnlyOutput(t *testing.T) {
	t.Parallel()
	o := options(t)
	o.OutputDir = "/dev/null/output"
	r := open(t, o)
	e := r.run(r.shell(1, "seq 100000"))
	wantEnding(t, e, Exited, 0, "could not be stored: not a directory")
	wantKept(t, e.Output, sequence(100_000), shortOutput)

	// A disk that fills in mid-run.
	c := newCapture(1 << 20)
	c.spill(r.dir + "/output")
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	must(t, err)
	defer full.Close()
	c.write([]byte(sequence(10_000)))
	c.long.store = full
	c.write([]byte("end"))
	if remark := c.seal(e); !strings.Contains(remark, "no space left") || size(r.dir+"/output"+partSuffix) != -1 {
		t.Errorf("remark: %q", remark)
	}
	wantKept(t, e.Output, sequence(10_000)+"end", shortOutput)
}

func TestLargeInputNeedsNoReader(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	deaf, counts := r.shell(1, "true"), r.shell(2, "wc -c")
	deaf.Stdin = strings.Repeat("x", 3<<20)
	counts.Stdin = deaf.Stdin
	wantEnding(t, r.run(deaf), Exited, 0, "")
	wantText(t, r.run(counts).Output, "3145728\n")
}
