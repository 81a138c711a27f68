package dashboard

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/report/overview"
)

const (
	maxSeries = 24
	maxBars   = 60
	// minSlots keeps a single bar from filling its chart.
	minSlots = 14
)

type chartsView struct {
	backupHistory
	Search string
	Series []series
	// Omitted counts the sources that do not fit.
	Omitted int
}

type series struct {
	Namespace, Source string
	// Attempts are newest first.
	Attempts []attempt
	Charts   []chart
}

type chart struct {
	Title, Latest, Top, Half string
	From, To                 string
	Bars                     []bar
}

// bar is one attempt, with its coordinates in percent. An attempt that is not Good is drawn as a cross on the baseline.
type bar struct {
	X, Width, Y, Height, Middle float64
	Good                        bool
	Label                       string
}

func (s *server) backupsPage(r *http.Request) (view chartsView, err error) {
	view.Search = strings.TrimSpace(r.FormValue("q"))
	view.backupHistory, err = s.readHistory(r.Context())
	sources := map[[2]string][]attempt{}
	for _, made := range view.attempts {
		if key := [2]string{made.Namespace, made.Source}; matches(made.Namespace+" "+made.Source, view.Search) {
			sources[key] = append(sources[key], made)
		}
	}
	keys := slices.SortedFunc(maps.Keys(sources), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	view.Omitted = max(len(keys)-maxSeries, 0)
	for _, key := range keys[:len(keys)-view.Omitted] {
		attempts := sources[key][max(len(sources[key])-maxBars, 0):]
		view.Series = append(view.Series, series{Namespace: key[0], Source: key[1], Attempts: attempts, Charts: []chart{
			plot("Size", attempts, func(a attempt) float64 { return float64(a.Bytes) }, func(bytes float64) string { return overview.Size(int64(bytes)) }),
			plot("Duration",
				attempts, func(a attempt) float64 { return float64(a.Took()) }, func(took float64) string { return budget.Format(time.Duration(took)) }),
		}})
		slices.Reverse(attempts)
	}
	return view, err
}

// plot draws a bar chart with the newest attempt on the right.
func plot(title string, attempts []attempt, measure func(attempt) float64, format func(float64) string) chart {
	const when = "2 Jan 15:04"
	c := chart{Title: title, To: attempts[len(attempts)-1].Time.Local().Format(when)}
	top := 0.0
	if from := attempts[0].Time.Local().Format(when); from != c.To {
		c.From = from
	}
	for _, made := range attempts {
		if made.Good() {
			top = max(top, measure(made))
			c.Latest = format(measure(made))
		}
	}
	if top > 0 {
		c.Top, c.Half = format(top), format(top/2)
	}
	slot := 100 / float64(max(len(attempts), minSlots))
	for i, made := range attempts {
		b := bar{
			Middle: 100 - slot*(float64(len(attempts)-i)-0.5), Width: slot * 0.7, Good: made.Good(),
			Label: made.Time.Local().Format(when) + ": " + made.Result(),
		}
		b.X = b.Middle - b.Width/2
		if made.Good() {
			b.Height = max(100*measure(made)/cmp.Or(top, 1), 1)
			b.Label = made.Time.Local().Format(when) + ": " + format(measure(made))
		}
		b.Y = 100 - b.Height
		c.Bars = append(c.Bars, b)
	}
	return c
}
