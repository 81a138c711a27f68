// Package k8up reads K8up's annotations on PVCs and pods, which Belay honours in a backup of volumes.
package k8up

import (
	"cmp"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/base/errs"
)

// The annotations: the first on a PVC, the others on a pod.
const (
	AnnotationBackup    = "k8up.io/backup"
	AnnotationCommand   = "k8up.io/backupcommand"
	annotationContainer = "k8up.io/backupcommand-container"
	annotationExtension = "k8up.io/file-extension"
)

func commandContainer(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations[annotationContainer], pod.Spec.Containers[0].Name)
}

// Stream returns the name under which the output of a pod's backup command is stored.
func Stream(pod *corev1.Pod) string {
	return pod.Namespace + "-" + commandContainer(pod) + pod.Annotations[annotationExtension]
}

// Command returns a pod's backup command, and the container for it.
func Command(pod *corev1.Pod) (words []string, container string, err error) {
	words = SplitCommand(pod.Annotations[AnnotationCommand])
	if len(words) == 0 {
		return nil, "", errs.New(errs.Invalid, "the annotation %s of the pod %s is not a command; close its quotes", AnnotationCommand, pod.Name)
	}
	return words, commandContainer(pod), nil
}

var word = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)

// SplitCommand finds a command's words as K8up does, which is not as a shell does: a quote counts only at the
// start of a word, and a backslash never. It finds none if a quote is left open.
func SplitCommand(command string) []string {
	words := word.FindAllString(command, -1)
	for i, each := range words {
		if quote := each[0]; quote == '\'' || quote == '"' {
			if len(each) < 2 || each[len(each)-1] != quote {
				return nil
			}
			words[i] = each[1 : len(each)-1]
		}
	}
	return words
}
