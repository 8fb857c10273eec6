<?xml version='1.0' encoding='utf-8'?>
<testsuite name="butfor" tests="7" failures="1" errors="0" skipped="5">
  <testcase classname="butfor" name="flip_rate">
    <skipped message="Not judged: The model does not read a sensitive attribute, so it has no direct flips by construction. That is no reason to pass: the proxy test decides.">Not judged: The model does not read a sensitive attribute, so it has no direct flips by construction. That is no reason to pass: the proxy test decides.</skipped>
  </testcase>
  <testcase classname="butfor" name="proxy_leakage">
    <failure message="FAILED: Knowing 'hours' reveals 74.0% of what the allowed variables leave unknown about sex (between 69.7% and 82.2%; the limit is 5.0%). Take 'hours' out of the model, or add to `allowed` those that the policy can justify. Then test again, since another input may carry the same information.">FAILED: Knowing 'hours' reveals 74.0% of what the allowed variables leave unknown about sex (between 69.7% and 82.2%; the limit is 5.0%). Take 'hours' out of the model, or add to `allowed` those that the policy can justify. Then test again, since another input may carry the same information.</failure>
  </testcase>
  <testcase classname="butfor" name="score_gap">
    <skipped message="Not judged: No limit is declared.">Not judged: No limit is declared.</skipped>
  </testcase>
  <testcase classname="butfor" name="impact_ratio">
    <system-out>PASSED: Every pair of groups is within the limit of 0.3, allowing for chance. The closest to it: the favourable decision went to 43.0% of sex = F (86 of 200) and 61.0% of sex = M (122 of 200), a ratio of 0.705 (plausibly 0.574 to 0.860).</system-out>
  </testcase>
  <testcase classname="butfor" name="parity_difference">
    <skipped message="Not judged: No limit is declared. The favourable decision went to 43.0% of sex = F (86 of 200) and 61.0% of sex = M (122 of 200), a gap of 18.0 points (plausibly 7.9 to 27.7).">Not judged: No limit is declared. The favourable decision went to 43.0% of sex = F (86 of 200) and 61.0% of sex = M (122 of 200), a gap of 18.0 points (plausibly 7.9 to 27.7).</skipped>
  </testcase>
  <testcase classname="butfor" name="error_rate_difference">
    <skipped message="Not judged: This cannot be measured without each person's true outcome (`label`).">Not judged: This cannot be measured without each person's true outcome (`label`).</skipped>
  </testcase>
  <testcase classname="butfor" name="calibration_difference">
    <skipped message="Not judged: This cannot be measured without each person's true outcome (`label`) and a score.">Not judged: This cannot be measured without each person's true outcome (`label`) and a score.</skipped>
  </testcase>
</testsuite>