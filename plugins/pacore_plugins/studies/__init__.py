"""Report sections and files that belong to one paper's workflow, and that `[report]` asks for.

Every run imports each study's first module, so the work is imported only when it is asked for.
"""
