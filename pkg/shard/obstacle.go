package shard

import (
	"cmp"

	"ejd/pkg/job"
)

// Obstacle is why an agent that offers a job may not run it.
//
// The rule has three parts, which the plan asks one by one so that it can share
// their answers between jobs: the agent's own state, its offer, and the job's wishes.
type Obstacle int

// The obstacles. Where there are several, the first counts.
const (
	NoObstacle Obstacle = iota
	AgentOffline
	OfferDoubtful
	OtherShape
	AgentDrained
	AgentLeaving
	AgentSkewed
	DisabledThere
	OtherLabels
)

// Obstacle says why m, which makes the offer, can run the job neither in its
// present shape nor in the one that it is about to have.
func (j *Job) Obstacle(offer *Offer, m *Member) Obstacle {
	own := m.obstacle()
	if own == AgentOffline {
		return own
	}
	offered := offer.obstacle(j.Spec.Shape)
	if offered == OtherShape {
		offered = offer.obstacle(j.Shape())
	}
	return cmp.Or(offered, own, j.obstacleOn(m.Name, m.Live.Labels))
}

// Runnable says whether some agent has no obstacle to running the job, which must have a node.
func (v *JobView) Runnable() bool {
	for _, offering := range v.Offerings {
		for _, m := range offering.By {
			if v.Node.Obstacle(offering.Offer, m) == NoObstacle {
				return true
			}
		}
	}
	return false
}

// able says whether the agent may be given work.
func (m *Member) able() bool { return m.obstacle() == NoObstacle }

func (m *Member) obstacle() Obstacle {
	switch {
	case m.Live == nil:
		return AgentOffline
	case m.Node.Drained:
		return AgentDrained
	case m.Live.Leaving:
		return AgentLeaving
	case m.Live.Skewed:
		return AgentSkewed
	}
	return NoObstacle
}

func (o *Offer) obstacle(shape job.Shape) Obstacle {
	switch {
	case o.Doubtful:
		return OfferDoubtful
	case o.Spec.Shape != shape:
		return OtherShape
	}
	return NoObstacle
}

// Allows says whether the job may run on an agent with this name and these labels.
func (j *Job) Allows(agent string, labels map[string]string) bool {
	return j.obstacleOn(agent, labels) == NoObstacle
}

func (j *Job) obstacleOn(agent string, labels map[string]string) Obstacle {
	if j.DisabledOn(agent) {
		return DisabledThere
	}
	for label, value := range j.Spec.Hosts {
		if have, ok := labels[label]; !ok || have != value {
			return OtherLabels
		}
	}
	return NoObstacle
}

// choosy says whether there can be an agent that the job does not allow.
func (j *Job) choosy() bool { return len(j.Spec.Hosts) > 0 || len(j.Pauses) > 0 }
