package main

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

func (f *fault) dial(ctx context.Context) (session registry.Session) {
	rig.Wait(f.t, "a session", func() bool {
		var err error
		session, err = f.cluster.Dial(ctx)
		return err == nil
	})
	return session
}

// assignTwice keeps giving the victim every shard, against the
// leader's repairs, for longer than a slot. Then nothing but the version of a
// record stands between two owners and a repeat.
func (f *fault) assignTwice() {
	ctx := context.Background()
	session := f.dial(ctx)
	defer session.Close()
	pages := map[string]*shard.Assignment{} // by the number that ends their names
	for _, node := range rig.Tree(ctx, session, shard.AssignPath) {
		_, number, _ := strings.Cut(node, "~")
		found, _ := session.Get(ctx, node, false) // what cannot be read does not decode
		page := shard.Decode[shard.Assignment](found.Data)
		if page == nil {
			continue
		}
		if pages[number] == nil {
			pages[number] = &shard.Assignment{Jobs: map[string]shard.Set{}}
		}
		for name, shards := range page.Jobs {
			union := slices.Concat(pages[number].Jobs[name], shards)
			slices.Sort(union)
			pages[number].Jobs[name] = slices.Compact(union)
		}
	}
	for end := time.Now().Add(1200 * time.Millisecond); time.Now().Before(end); {
		// The claims are made just before a whole second.
		toSlot := time.Until(time.Now().Truncate(time.Second).Add(time.Second))
		time.Sleep(max(toSlot-4*shard.Lead, time.Millisecond))
		for number, page := range pages {
			node := shard.AssignPath + "/" + registry.Escape(f.agent) + "~" + number
			set := registry.Op{Kind: registry.Set, Path: node, Data: shard.Encode(page), Version: registry.AnyVersion}
			_, _ = session.Commit(ctx, []registry.Op{set}) // the page may be missing, and other faults interfere
		}
	}
}

// damage deletes or garbles a few records. It has the cluster to itself, since a
// record that is destroyed while those who remember it are away is beyond the promises.
func (f *fault) damage() {
	ctx := context.Background()
	for _, a := range f.agents {
		a.WaitOnline()
	}
	f.last(0.5, 0.5)
	session := f.dial(ctx)
	defer session.Close()
	records := slices.DeleteFunc(rig.Tree(ctx, session, shard.JobsPath), func(node string) bool {
		key := shard.Key(path.Base(node))
		return path.Dir(path.Dir(node)) != shard.JobsPath || key.Index() < 0 && key != shard.GateKey
	})
	if len(records) == 0 {
		f.t.Fatalf("the registry holds no record")
	}
	for range 3 {
		op := registry.Op{Kind: pick(f.rng, []registry.Kind{registry.Delete, registry.Set}), Path: pick(f.rng, records), Version: registry.AnyVersion}
		if op.Kind == registry.Set {
			op.Data = []byte(pick(f.rng, []string{"", "{", "{}", "\x00\xff"}))
		}
		if f.verbose {
			f.t.Logf("    %s becomes %q (deleted: %t)", op.Path, op.Data, op.Kind == registry.Delete)
		}
		_, _ = session.Commit(ctx, []registry.Op{op}) // the same record may have been drawn twice
	}
	f.last(1.5, 1.5)
}
