package workload

import "encoding/json"

// Mark is an annotation on a stopped workload. It holds the replica count, which so outlasts whatever has stopped the workload.
type Mark struct {
	Replicas int32  `json:"replicas"`
	By       string `json:"by"`
}

// ParseMark reads an annotation. Anything but a mark gives the zero one.
func ParseMark(text string) (m Mark) {
	if json.Unmarshal([]byte(text), &m) != nil {
		return Mark{}
	}
	return m
}

func (m Mark) String() string {
	text, _ := json.Marshal(m) // its fields always encode
	return string(text)
}

// Stopper stops workloads and starts them again. The write that stops a workload also puts a Mark on it, so no crash loses the replica count.
// Its methods are pure: they return the Change that the caller sends.
type Stopper struct {
	// Annotation is the key of the Mark, and ID is what this Stopper writes into Mark.By.
	Annotation, ID string
	// AnyManager accepts a Mark whichever field manager owns it. By default a Mark that another program has copied is ignored.
	AnyManager bool
}

// MarkOn returns the workload's Mark, which another Stopper with the same Annotation may have written.
func (s Stopper) MarkOn(w *Workload) Mark {
	if s.AnyManager {
		return ParseMark(w.GetAnnotations()[s.Annotation])
	}
	return ParseMark(OwnAnnotation(w, s.Annotation))
}

// Holds reports whether this Stopper has stopped the workload, and has not started it since.
func (s Stopper) Holds(w *Workload) bool { return s.MarkOn(w).By == s.ID }

// Stop scales a workload to zero, and stores the replica count that Start gives back.
func (s Stopper) Stop(replicas int32) Change {
	mark := Mark{Replicas: replicas, By: s.ID}
	return Change{Replicas: new(int32(0)), Annotations: map[string]any{s.Annotation: mark.String()}}
}

// Start removes the Mark and restores the replica count, unless someone else has scaled the workload up meanwhile.
func (s Stopper) Start(w *Workload) Change {
	change := Change{Annotations: map[string]any{s.Annotation: nil}}
	if w.Replicas == 0 {
		change.Replicas = new(s.MarkOn(w).Replicas)
	}
	return change
}
