import pluggy

hookimpl = pluggy.HookimplMarker("pacore")
