package mysql

import "testing"

func TestMetadataOfAnInnoDBClusterBelongsToTheServer(t *testing.T) {
	for name, want := range map[string]bool{"mysql_innodb_cluster_metadata": true, "mysql_innodb_cluster_metadata_bkp": true, "mysql_shop": false} {
		if isSystem(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
