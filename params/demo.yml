# SIMULATED data on real ZIP locations in New York and New England, with a known true effect.
# To study your own data, replace `simulate` with `tables` and `flows`: see docs/study-file.md.
name: demo
title: Fine particles and deaths among older people
description: A simulated cohort like Medicare's, in New York and New England.
simulate: {units: 3000, years: 2003-2013}

columns:
  unit: zip
  year: year
  outcome: deaths_per_100
  population: beneficiaries
  region: state
  covariates: [mean_age, pct_female, pct_dual, pct_white, mean_bmi, pct_smokers,
               median_income, median_house_value, pct_poverty, pct_no_highschool,
               log_density, pct_owner_occupied, summer_temperature, winter_temperature,
               summer_humidity, winter_humidity]
outcome: {label: deaths, kind: rate, per: 100}

exposures:
  mixture: [bc, nh4, no3, om, so4]
  pm25: [pm25]
units: {bc: µg/m³, nh4: µg/m³, no3: µg/m³, om: µg/m³, so4: µg/m³, pm25: µg/m³}
report_per: {pm25: 10}
labels:
  {zip: ZIP codes, deaths_per_100: deaths per 100,
   mixture: particle components, pm25: PM2.5, bc: black carbon, nh4: ammonium,
   no3: nitrate, om: organic matter, so4: sulphate, beneficiaries: people, mean_age: mean age,
   pct_female: "% female", pct_dual: "% on Medicaid", pct_white: "% white", mean_bmi: mean BMI,
   pct_smokers: "% smokers", median_income: median income, median_house_value: median house value,
   pct_poverty: "% in poverty", pct_no_highschool: "% without high school", log_density: log density,
   pct_owner_occupied: "% owning their home", summer_temperature: summer temperature,
   winter_temperature: winter temperature, summer_humidity: summer humidity,
   winter_humidity: winter humidity, injuries_per_100: injuries, CT: Connecticut,
   MA: Massachusetts, ME: Maine, NH: New Hampshire, NY: New York, RI: Rhode Island, VT: Vermont}
derive:
  on_medicaid: beneficiaries * pct_dual / 100
  not_on_medicaid: beneficiaries * (1 - pct_dual / 100)
population_groups: {people on Medicaid: on_medicaid, others: not_on_medicaid}

years: 2011-2013
estimators: [basis, bart, ipw, dr]
shift_sd: 0.05
subgroups: [pct_dual, mean_age, pct_white]
components: {carbon: [bc, om], inorganic: [nh4, no3, so4]}
panel_lags: [6, 8]
policies:
  pm25 standard of 8.5: {cap: {pm25: 8.5}}
  Massachusetts sulphate cut: {scale: {so4: 0.95}, regions: [MA], floor: 0.5}
adjustment_sets:
  no weather: [mean_age, pct_female, pct_dual, pct_white, mean_bmi, pct_smokers, median_income,
               median_house_value, pct_poverty, pct_no_highschool, log_density, pct_owner_occupied]
negative_controls: [injuries_per_100]
cross_check: true
seed: 1
options: {pymc: {iterations: 1000}, pymc-bart: {iterations: 1000}}
