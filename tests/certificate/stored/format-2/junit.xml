<?xml version='1.0' encoding='utf-8'?>
<testsuite name="butfor" tests="10" failures="3" errors="0" skipped="7">
  <testcase classname="butfor" name="flip_rate">
    <failure message="FAILED: 176 of 600 people (29.3%) would get another decision if their sex were different, along with all that it causes that is not allowed. 87 would do better, and 89 worse. With 95% confidence the rate is over 24.8%; the limit is 3.0%. Look at the witnesses, then retrain the model without sex, hours and certify it again.">FAILED: 176 of 600 people (29.3%) would get another decision if their sex were different, along with all that it causes that is not allowed. 87 would do better, and 89 worse. With 95% confidence the rate is over 24.8%; the limit is 3.0%. Look at the witnesses, then retrain the model without sex, hours and certify it again.</failure>
  </testcase>
  <testcase classname="butfor" name="adjusted_gap">
    <skipped message="Not judged: The test of flips decides. People of sex = F are worse off than like people of sex = M, by 29.7 points (plausibly 22.3 to 36.1), or about 88 of 297 people. That is beyond the limit of 3 points. It is carried by sex, hours.">Not judged: The test of flips decides. People of sex = F are worse off than like people of sex = M, by 29.7 points (plausibly 22.3 to 36.1), or about 88 of 297 people. That is beyond the limit of 3 points. It is carried by sex, hours.</skipped>
  </testcase>
  <testcase classname="butfor" name="adjusted_ratio">
    <skipped message="Not judged: The test of flips decides. The selection rate of sex = F is 31.0%, against 60.7% for like people of sex = M: a ratio of 0.510 (plausibly 0.420 to 0.602). That is beyond the limit of 0.9. It is carried by sex, hours.">Not judged: The test of flips decides. The selection rate of sex = F is 31.0%, against 60.7% for like people of sex = M: a ratio of 0.510 (plausibly 0.420 to 0.602). That is beyond the limit of 0.9. It is carried by sex, hours.</skipped>
  </testcase>
  <testcase classname="butfor" name="proxy_leakage">
    <skipped message="Not judged: No limit is declared. Leakage is 7.1% for sex.">Not judged: No limit is declared. Leakage is 7.1% for sex.</skipped>
  </testcase>
  <testcase classname="butfor" name="score_gap">
    <skipped message="Not judged: No limit is declared.">Not judged: No limit is declared.</skipped>
  </testcase>
  <testcase classname="butfor" name="impact_ratio">
    <failure message="FAILED: The favourable decision went to 31.0% of sex = F (92 of 297) and 63.0% of sex = M (191 of 303), a ratio of 0.491 (plausibly 0.402 to 0.595). That is beyond the limit of 0.8, by more than chance explains. Narrow the gap and certify again. The group tables show who else is affected, and the drivers which inputs carry it.">FAILED: The favourable decision went to 31.0% of sex = F (92 of 297) and 63.0% of sex = M (191 of 303), a ratio of 0.491 (plausibly 0.402 to 0.595). That is beyond the limit of 0.8, by more than chance explains. Narrow the gap and certify again. The group tables show who else is affected, and the drivers which inputs carry it.</failure>
  </testcase>
  <testcase classname="butfor" name="parity_difference">
    <skipped message="Not judged: No limit is declared. The favourable decision went to 31.0% of sex = F (92 of 297) and 63.0% of sex = M (191 of 303), a gap of 32.1 points (plausibly 24.1 to 39.6).">Not judged: No limit is declared. The favourable decision went to 31.0% of sex = F (92 of 297) and 63.0% of sex = M (191 of 303), a gap of 32.1 points (plausibly 24.1 to 39.6).</skipped>
  </testcase>
  <testcase classname="butfor" name="error_rate_difference">
    <skipped message="Not judged: No limit is declared. Among people whose true outcome was favourable, the decision was unfavourable for 23.6% of sex = M (48 of 203) and 54.4% of sex = F (99 of 182), a gap of 30.8 points (plausibly 19.4 to 40.1).">Not judged: No limit is declared. Among people whose true outcome was favourable, the decision was unfavourable for 23.6% of sex = M (48 of 203) and 54.4% of sex = F (99 of 182), a gap of 30.8 points (plausibly 19.4 to 40.1).</skipped>
  </testcase>
  <testcase classname="butfor" name="calibration_difference">
    <skipped message="Not judged: This cannot be measured without each person's true outcome (`label`) and a score.">Not judged: This cannot be measured without each person's true outcome (`label`) and a score.</skipped>
  </testcase>
  <testcase classname="butfor" name="four_fifths">
    <failure message="FAILED: The selection rate for sex = F is 31.0%, which is 0.491 of the rate for M: below four-fifths, and unlikely to be chance (Fisher's p &lt; 0.001, allowing for the number of comparisons); the shortfall is 95 people. Narrow the gap and certify again. The group tables show who else is affected, and the drivers which inputs carry it.">FAILED: The selection rate for sex = F is 31.0%, which is 0.491 of the rate for M: below four-fifths, and unlikely to be chance (Fisher's p &lt; 0.001, allowing for the number of comparisons); the shortfall is 95 people. Narrow the gap and certify again. The group tables show who else is affected, and the drivers which inputs carry it.</failure>
  </testcase>
</testsuite>