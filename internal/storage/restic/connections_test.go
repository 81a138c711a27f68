package restic

import "testing"

func TestOnlySmallRequestsToAStoreGetMoreConnections(t *testing.T) {
	for _, c := range []struct {
		address, own, want string
		args               []string
	}{
		{address: "s3:host/b", args: []string{"snapshots"}, want: "32"},
		{address: "s3:host/b", args: []string{"snapshots"}, own: "2", want: "2"},
		{address: "s3:host/b", args: []string{"restore"}},
		{address: "s3:host/b", args: []string{"check", "--read-data-subset=1/2"}},
		{address: "/s3:odd", args: []string{"snapshots"}},
	} {
		client := &Client{}
		if c.own != "" {
			client.Repository.Options = map[string]string{"s3.connections": c.own}
		}
		if got := client.optionsFor(call{args: c.args}, c.address)["s3.connections"]; got != c.want {
			t.Errorf("%+v gets %q", c, got)
		}
	}
}
