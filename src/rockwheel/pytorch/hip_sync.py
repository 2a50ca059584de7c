from rockwheel.source.sync import Sync, SyncRecord

HipSync = Sync
HipRecord = SyncRecord
