from rich.console import Console

from recap.progress import Progress


def test_each_stage_at_work_has_one_line_on_a_narrow_terminal():
    progress = Progress()
    for stage, done in (("Captioning", 5000), ("Repairing", 5000), (f"Judge {'x' * 40}", 40)):
        progress.expect(stage, 5000)
        progress.advance(stage, done)
    console = Console(width=80)
    with console.capture() as shown:
        console.print(progress._bars())
    first, second = shown.get().splitlines()
    assert first.startswith("Captioning") and "40 of 5,000" in second and "left" in second
