package cluster

import (
	"errors"
	"fmt"

	"ejd/pkg/suggest"
)

// Fault is why a request was not carried out.
type Fault string

// The faults. Any other error means that the cluster could not be asked.
const (
	NotFound Fault = "not_found" // no such job, agent, run or output
	Invalid  Fault = "invalid"   // the request makes no sense
	Refused  Fault = "refused"   // not in the cluster's present state
)

// Error is a refusal that the caller can do something about.
type Error struct {
	Fault   Fault
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an *Error.
func Errorf(fault Fault, format string, args ...any) error {
	return &Error{Fault: fault, Message: fmt.Sprintf(format, args...)}
}

// FaultOf gives the fault of a refusal. It is empty for any other error.
func FaultOf(err error) Fault {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Fault
	}
	return ""
}

func unknown(what, name string, known []string) error {
	hint := suggest.Hint(name, known)
	if hint == "" {
		hint = "; `ejd status` lists them"
	}
	return Errorf(NotFound, "no %s is named %q%s", what, name, hint)
}
