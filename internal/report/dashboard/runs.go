package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
)

const runsPerPage = 50

type runList struct {
	Reading       bool
	Now           time.Time
	State, Search string
	States        []v1alpha1.State
	Runs          []overview.Run
	// First and Last are the numbers of the first and last run shown. Newer and Older are page numbers, or empty.
	First, Last, Total int
	Newer, Older       string
}

func (s *server) runsPage(r *http.Request) (runList, error) {
	runs, err := s.runs.await(r.Context())
	list := runList{
		Reading: runs == nil, Now: time.Now(), State: r.FormValue("state"), Search: strings.TrimSpace(r.FormValue("q")),
		States: []v1alpha1.State{v1alpha1.StatePending, v1alpha1.StateRunning, v1alpha1.StateComplete, v1alpha1.StateFailed},
	}
	runs = slices.DeleteFunc(runs, func(run overview.Run) bool {
		return list.State != "" && list.State != string(run.State) || list.Search != "" && !matches(run.Namespace+" "+run.Name+" "+run.Title(), list.Search)
	})
	slices.SortFunc(runs, func(a, b overview.Run) int {
		switch {
		case a.State.Finished() && !b.State.Finished():
			return 1
		case b.State.Finished() && !a.State.Finished():
			return -1
		}
		return cmp.Or(b.Time().Compare(a.Time()), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	number, _ := strconv.Atoi(r.FormValue("page"))
	number = max(min(number, (len(runs)+runsPerPage-1)/runsPerPage), 1)
	list.Total = len(runs)
	list.First = (number-1)*runsPerPage + 1
	list.Last = min(number*runsPerPage, len(runs))
	list.Runs = runs[list.First-1 : list.Last]
	if number > 1 {
		list.Newer = strconv.Itoa(number - 1)
	}
	if list.Last < list.Total {
		list.Older = strconv.Itoa(number + 1)
	}
	return list, err
}

func matches(text, search string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(search))
}
