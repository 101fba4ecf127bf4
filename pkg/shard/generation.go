package shard

import (
	"fmt"
	"slices"

	"ejd/pkg/registry"
)

// build makes the records that the generation needs, and deletes those that it does not.
func (c *lifecycle) build(e *entry, now Time) {
	children := c.l.m.view.list(c.path, unwatched, c.task)
	if !children.fresh {
		return
	}
	missing := slices.DeleteFunc(c.node.Keys(), func(key Key) bool { return children.has(string(key)) })
	writes := c.newRecords(c.node, missing[:min(len(missing), recordsPerChange)])
	for _, name := range children.names {
		path, wanted := c.path+"/"+name, c.node.Has(Key(name)) || (name == alertPart && c.node.Retired == 0)
		if len(writes) < recordsPerChange && !wanted && !c.l.lane.barred[path] {
			writes = append(writes, remove(path, registry.AnyVersion))
		}
	}
	if len(writes) >= recordsPerChange {
		c.submit(Info, "", append(writes, check(c.path, e.version))...)
		return
	}
	node := c.node.Edit(now)
	node.Ready = true
	c.submit(Info, "", append(writes, put(c.path, e, node))...)
}

// dropStrangers deletes the idle records that forgotten agents had of a job that runs on every host.
func (c *lifecycle) dropStrangers() {
	keys, _ := c.keys()
	for _, key := range keys {
		if !slices.Contains(c.l.survey.forgotten, key.Host()) {
			continue
		}
		path := RecordPath(c.name, key)
		e := c.l.m.view.get(path, watched, c.task)
		if record := content[Record](e); e.fresh && e.exists && (record == nil || (record.Claim == nil && len(record.Notes) == 0)) {
			c.submit(Info, "", remove(path, e.version))
			return
		}
	}
}

// keys lists the job's records. It is false until that is known.
func (c *lifecycle) keys() (keys []Key, read bool) {
	if !c.node.Spec.Shape.EveryHost {
		return c.node.Keys(), true
	}
	children := c.l.m.view.list(c.path, watched, c.task)
	for _, name := range children.names {
		if c.node.Has(Key(name)) {
			keys = append(keys, Key(name))
		}
	}
	return keys, children.fresh
}

// unowned lists the records that no agent checks as their owner.
func (c *lifecycle) unowned() []Key {
	if c.node == nil || c.node.Retired != 0 || (c.owned && !c.node.Spec.Shape.EveryHost) {
		return nil
	}
	keys, _ := c.keys()
	return slices.DeleteFunc(keys, func(key Key) bool {
		return slices.ContainsFunc(c.l.survey.members, func(m *Member) bool { return m.Live != nil && m.Name == key.Host() })
	})
}

// turn takes a sealed job to its next generation: first it finds how far any shard
// got, and then it waits for all to get as far.
func (c *lifecycle) turn(e *entry, now Time) {
	view, seal, shape := c.l.m.view, c.node.Seal, c.node.Spec.Shape
	keys, read := c.keys()
	slot, trigger, finished := c.node.Since, c.node.SinceTrigger, true
	for _, key := range keys {
		path := RecordPath(c.name, key)
		if c.reread != c.node.Gen {
			// Only what is read after the seal is sure to show every claim made before it.
			view.doubt(path)
		}
		found := view.get(path, watched, c.task)
		if content[Record](found) == nil || !found.fresh {
			read = read && found.fresh && shape.EveryHost
			continue
		}
		record := content[Record](found).In(c.node)
		slot, trigger = max(slot, record.Cursor), max(trigger, record.Trigger)
		mustBeDone := !shape.EveryHost && (key == GateKey || !shape.InStep)
		finished = finished && record.Claim == nil && len(record.Notes) == 0 && (record.Done || !mustBeDone)
		if shape.EveryHost && (record.Claim != nil || len(record.Notes) > 0) {
			c.l.m.runner.job(c.name).unit(key).task.wake()
		}
	}
	c.reread = c.node.Gen
	if !read || (seal.Counted && !finished) {
		return
	}
	node := c.node.Edit(now)
	if !seal.Counted {
		node.Seal.Counted, node.Seal.Slot, node.Seal.Trigger = true, slot, trigger
		if seal.Reset {
			node.Seal.Slot = 0
		}
		c.submit(Info, "", put(c.path, e, node))
		return
	}
	node.Gen, node.Since, node.SinceTrigger = rise(node.Gen, int64(now)), seal.Slot, seal.Trigger
	node.Seal, node.Ready = nil, false
	if seal.Reset {
		node.Since, node.Eras = now, nil
		node.Pauses = slices.DeleteFunc(node.Pauses, func(p Pause) bool { return p.Until != 0 })
	}
	if seal.Next == nil {
		*node = Job{Rev: node.Rev, Gen: node.Gen, Spec: node.Spec, Version: node.Version, Seen: node.Seen, Edited: node.Edited, Retired: now}
		c.submit(Info, "retired", put(c.path, e, node))
		return
	}
	if c.fits(seal.Next.Shards) {
		node.Spec.Shape = *seal.Next
		c.submit(Info, fmt.Sprintf("a new generation has opened, with %d shards", seal.Next.Shards), put(c.path, e, node))
	}
}
