package shard

import "ejd/pkg/job"

// Offer is a job that an agent's files define.
type Offer struct {
	Spec    job.Spec `json:"spec"`
	Version string   `json:"version"` // of Spec
	Digest  string   `json:"digest"`  // of the whole job, keyed, since commands may hold secrets
	// Notify is the job's own, for a leader that lacks its file.
	Notify []string `json:"notify,omitzero"`
	// Doubtful marks a job that the agent cannot find now, while some of its
	// files cannot be read. It is not run, and not retired either.
	Doubtful bool `json:"doubtful,omitempty"`

	size int // roughly, in a page
}

// NewOffer describes a job to the cluster.
func NewOffer(def *job.Job, key []byte) *Offer {
	spec := Encode(&def.Spec)
	return &Offer{size: len(def.Name) + len(spec), Spec: def.Spec, Version: digest(spec), Digest: def.Digest(key), Notify: def.Notify}
}

// Version names a job's scheduling part by its content.
func Version(spec *job.Spec) string { return digest(Encode(spec)) }

// page is part of a manifest. Pages are named by their content, so identical
// hosts share them, and one edit replaces one page.
type page map[string]*Offer

func (p *page) sound() bool {
	for _, offer := range *p {
		if offer == nil || offer.Spec.Shape.Shards < 1 || offer.Spec.Shape.Shards > job.MaxShards {
			return false
		}
	}
	return true
}

// pageSize is what a page holds on average, at the most: about a hundred usual jobs.
const pageSize = 16 << 10

// maxPages keeps the list of them small.
const maxPages = 4096

// Manifest is all the jobs that an agent offers. It is never changed once made.
type Manifest struct {
	Jobs   map[string]*job.Job
	Offers map[string]*Offer
	pages  []manifestPage
}

type manifestPage struct {
	offers page
	hash   string
}

// NewManifest describes jobs, reusing what it can of the previous manifest, which
// may be nil. complete says that every file was read.
func NewManifest(jobs map[string]*job.Job, complete bool, key []byte, previous *Manifest) *Manifest {
	if previous == nil {
		previous = &Manifest{}
	}
	m := &Manifest{Jobs: jobs, Offers: make(map[string]*Offer, len(jobs))}
	for name, def := range jobs {
		if previous.Jobs[name] == def {
			m.Offers[name] = previous.Offers[name]
		} else {
			m.Offers[name] = NewOffer(def, key)
		}
	}
	for name, offer := range previous.Offers {
		if !complete && jobs[name] == nil {
			doubtful := *offer
			doubtful.Doubtful = true
			m.Offers[name] = &doubtful
		}
	}
	m.paginate(previous.pages)
	return m
}

func (m *Manifest) paginate(previous []manifestPage) {
	if len(m.Offers) == 0 {
		return
	}
	count, size := 1, 0
	for _, offer := range m.Offers {
		size += offer.size
	}
	for count*pageSize < size && count < maxPages {
		count *= 2
	}
	m.pages = make([]manifestPage, count)
	for i := range m.pages {
		m.pages[i].offers = page{}
	}
	for name, offer := range m.Offers {
		m.pages[spread(name)%uint64(count)].offers[name] = offer
	}
	for i := range m.pages {
		if p := &m.pages[i]; len(previous) == count && p.offers.same(previous[i].offers) {
			*p = previous[i]
		} else {
			p.hash = digest(Encode(&p.offers))
		}
	}
}

// page gives the page with that name, or nil. The manifest may be nil.
func (m *Manifest) page(hash string) *page {
	if m != nil {
		for _, p := range m.pages {
			if p.hash == hash {
				return new(p.offers)
			}
		}
	}
	return nil
}

func (p *page) same(other page) bool {
	for name, offer := range *p {
		if other[name] != offer {
			return false
		}
	}
	return len(*p) == len(other)
}
