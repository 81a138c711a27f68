package restic

import (
	"context"
	"fmt"
)

// Latest stands for the newest snapshot.
const Latest = "latest"

// Stats is the size of a snapshot, as one mode counts it.
type Stats struct {
	Bytes int64 `json:"total_size"`
	Files int64 `json:"total_file_count"`
}

// Stats measures a snapshot.
func (c *Client) Stats(ctx context.Context, snapshot, mode string) (Stats, error) {
	stats, _, err := runJSON[Stats](ctx, c, "stats", "--mode="+mode, snapshot)
	return stats, err
}

// FormatSize writes a size as restic's own text does.
func FormatSize(bytes int64) string {
	for i, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if size := int64(1) << (10 * (4 - i)); bytes >= size {
			return fmt.Sprintf("%.3f %s", float64(bytes)/float64(size), unit)
		}
	}
	return fmt.Sprintf("%d B", bytes)
}
