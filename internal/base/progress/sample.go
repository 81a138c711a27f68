package progress

import "time"

// Sample is how far one phase has come. A zero figure is one that is not known.
type Sample struct {
	Fraction float64 `json:"fraction,omitempty"`
	// Estimated means that Fraction rests on a guess of the size or the duration.
	Estimated bool `json:"estimated,omitempty"`

	TransferredBytes int64 `json:"transferredBytes,omitempty"`
	ProcessedBytes   int64 `json:"processedBytes,omitempty"`
	ReadBytes        int64 `json:"readBytes,omitempty"`
	TotalBytes       int64 `json:"totalBytes,omitempty"`
	ProcessedFiles   int64 `json:"processedFiles,omitempty"`
	TotalFiles       int64 `json:"totalFiles,omitempty"`

	BytesPerSecond int64         `json:"bytesPerSecond,omitempty"`
	Left           time.Duration `json:"left,omitempty"`

	// Blocked says what keeps the work from going on, such as a pod that crashes.
	Blocked string `json:"blocked,omitempty"`
	// Report is the state of work that runs for long, in a form that the controller which has started it knows.
	Report string `json:"report,omitempty"`
}

// OfBytes is the sample for done of total bytes. A total of zero is unknown.
func OfBytes(done, total int64) Sample {
	sample := Sample{ProcessedBytes: done, TotalBytes: total}
	if total > 0 {
		sample.Fraction = clamp(float64(done) / float64(total))
	}
	return sample
}

// ofStream measures a stream of unknown size against the size it had last time.
func ofStream(done, lastSize int64) Sample {
	sample := OfBytes(done, lastSize)
	sample.Estimated = lastSize > 0
	if done > lastSize {
		sample.TotalBytes = 0
	}
	return sample
}

const (
	meterWindow  = 30 * time.Second
	meterMinimum = time.Second
)

// Meter derives the rate and the time left from the samples of the last half minute.
type Meter struct {
	points []point
}

type point struct {
	at       time.Time
	fraction float64
	bytes    int64
}

// Measure returns the sample with its rate and time left filled in where they can be known.
func (m *Meter) Measure(now time.Time, sample Sample) Sample {
	last := point{now, sample.Fraction, max(sample.ProcessedBytes, sample.TransferredBytes, sample.ReadBytes)}
	if n := len(m.points); n > 0 && last.bytes < m.points[n-1].bytes {
		m.points = nil // a second pass over the data has begun
	}
	if len(m.points) == 0 && last.fraction == 0 && last.bytes == 0 {
		return sample // starting up says nothing about the pace
	}
	m.points = append(m.points, last)
	for len(m.points) > 2 && now.Sub(m.points[1].at) >= meterWindow {
		m.points = m.points[1:]
	}
	if span := now.Sub(m.points[0].at); span >= meterMinimum {
		sample.BytesPerSecond = int64(float64(last.bytes-m.points[0].bytes) / span.Seconds())
	}
	if sample.Left == 0 {
		sample.Left = m.left(last)
	}
	return sample
}

func (m *Meter) left(last point) time.Duration {
	for _, first := range m.points {
		if first.fraction == 0 {
			continue // the total was not known yet
		}
		span, gained := last.at.Sub(first.at), last.fraction-first.fraction
		if span < meterMinimum || gained < 1e-6 {
			return 0
		}
		return time.Duration(float64(span) * (1 - last.fraction) / gained)
	}
	return 0
}

// Counter is a writer that discards what it is given, and reports the running total.
type Counter struct {
	Report func(total int64)
	total  int64
}

func (c *Counter) Write(data []byte) (int, error) {
	c.total += int64(len(data))
	c.Report(c.total)
	return len(data), nil
}

// Sum adds up the samples of concurrent work of equal weight. The totals are known only once every sample has a total.
func Sum(samples []Sample) Sample {
	var sum Sample
	known := true
	for _, sample := range samples {
		sum.Fraction += sample.Fraction / float64(len(samples))
		sum.TransferredBytes += sample.TransferredBytes
		sum.ProcessedBytes += sample.ProcessedBytes
		sum.ReadBytes += sample.ReadBytes
		sum.TotalBytes += sample.TotalBytes
		sum.ProcessedFiles += sample.ProcessedFiles
		sum.TotalFiles += sample.TotalFiles
		known = known && sample.TotalBytes > 0
	}
	if !known {
		sum.TotalBytes, sum.TotalFiles = 0, 0
	}
	return sum
}
