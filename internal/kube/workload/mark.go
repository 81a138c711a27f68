package workload

import (
	"encoding/json"
)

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
