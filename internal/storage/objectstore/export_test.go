package objectstore

import "context"

// Keys lists the whole bucket, with whatever an upload has left in it.
func (s *Store) Keys(ctx context.Context) ([]string, error) { return s.keysBelow(ctx, "") }
