from support.lora_sets import varied, write_set

from recap.audit.reports.lora import lora_blocks, lora_comparison_blocks
from recap.audit.reports.term import to_term
from recap.settings.lora import LoraSettings


def screen(audit, **options):
    return to_term(lora_blocks(audit.report, LoraSettings(**options)), width=200)


def test_the_gravest_fix_comes_first(audit):
    captions = [*varied("ohwx", "red scarf"), None, "red scarf, ohwx"]
    lines = screen(audit(captions, trigger="ohwx")).splitlines()
    numbered = [line.strip() for line in lines if line.strip()[:2] in ("1.", "2.", "3.")]
    assert numbered[0] == "1. CRITICAL 1 image has no caption: 010.png."
    assert numbered[1] == "2. CRITICAL 1 term is in nearly every caption: 'red scarf'."
    assert numbered[2].startswith("3. WARNING the trigger opens only 10 of 11")


def test_a_fused_term_gets_both_causes_and_its_files(audit):
    text = screen(audit(varied("ohwx", "hat")), list_files=2)
    assert "Some of those images do not show it" in text
    assert "Every image shows it" in text
    assert "Look at 000, 001 and 8 more." in text
    assert "000" not in screen(audit(varied("ohwx", "hat")), list_files=0)


def test_limits_say_what_they_leave_out_and_spare_declared_terms(audit):
    result = audit(varied("ohwx", "hat", "cap", "boots"), fuse="tiara")
    text = screen(result, max_rows=1, max_interpret=2)
    assert "2 more terms: raise --max-rows." in text
    assert "1 more term: raise --max-interpret." in text
    assert ["INTENDED", "tiara", "0", "0.0%", "0.00"] in [
        line.split() for line in text.splitlines()
    ]


def test_repeats_get_a_column_only_when_they_differ(tmp_path, audit):
    write_set(tmp_path / "2_ohwx", varied("ohwx"))
    assert "with repeats" not in screen(audit(tmp_path))
    write_set(tmp_path / "9_ohwx again", varied("ohwx", "hat"))
    assert "with repeats" in screen(audit(tmp_path))


def test_a_comparison_lines_terms_up_across_spellings(audit):
    sets = [
        varied("ohwx", "blue_hair"),
        varied("ohwx", "blue hair")[:7] + varied("ohwx")[7:],
        varied("ohwx"),
    ]
    blocks = lora_comparison_blocks([audit(each).report for each in sets], LoraSettings())
    rows = [line.split() for line in to_term(blocks, width=200).splitlines()]
    assert ["blue_hair", "100%!", "70%*", "-"] in rows
    assert ["verdict", "FAIL", "PASS", "PASS"] in rows
