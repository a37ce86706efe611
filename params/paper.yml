# SIMULATED data of the size of the paper's Medicare study, analysed with the paper's settings.
# The Medicare data are not public, so these results are not the paper's.
name: paper
simulate: {units: 30448, years: 2000-2016}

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

estimators: [basis, bart, ipw]
shift_sd: 0.05
spatial: false
options:
  basis: {iterations: 10000, burn_in: 5000, thin: 10, precision_weights: false,
          away_sd: 0, covariate_curves: false, spatial_model: icar}
  bart: {iterations: 10000, burn_in: 5000, thin: 10, precision_weights: false}
  ipw: {spatial_model: blocks}
subgroups: [pct_dual, mean_age, pct_white]
components: {carbon: [bc, om], inorganic: [nh4, no3, so4]}
panel_lags: [6, 8, 10]
policies:
  pm25 standard of 9: {cap: {pm25: 9}}
seed: 1
